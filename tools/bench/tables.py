"""Markdown tables."""

from collections.abc import Iterable


def print_row(cells: Iterable[object]) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_head(title: str, *headings: str) -> None:
    print(f"\n{title}\n")
    print_row(headings)
    print_row(["---"] * len(headings))
