"""Markdown tables."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

_printed: list[str] = []
failures: list[str] = []


def _print(text: str) -> None:
    print(text, flush=True)
    _printed.append(f"{text}\n")


def print_row(cells: Iterable[object]) -> None:
    _print(f"| {' | '.join(map(str, cells))} |")


def print_head(title: str, *headings: str) -> None:
    _print(f"\n{title}\n")
    print_row(headings)
    print_row(["---"] * len(headings))


def print_failure(text: str) -> None:
    """A wrong or missing result. It stands among the tables, and fails the whole command."""
    failures.append(text)
    _print(f"\n{text}")


@contextmanager
def saved_as(path: Path, preface: str) -> Iterator[None]:
    """Also writes the tables that are printed meanwhile, once they are whole."""
    first = len(_printed)
    yield
    path.write_text("".join([preface, *_printed[first:]]))
