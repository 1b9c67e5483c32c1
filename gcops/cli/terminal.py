"""What commands print. Text may come from a file, so it is never markup or an escape code."""

import sys
from collections.abc import Iterable, Sequence
from typing import TypeVar

from rich import box
from rich.console import Console
from rich.table import Table

Item = TypeVar("Item")

PIPE_COLUMNS = 1000  # a pipe has no width, so nothing in it is wrapped or cut


def printable(text: object) -> str:
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in str(text))


def say(text: object) -> None:
    print(printable(text))


def complain(text: object) -> None:
    print(f"gcops: {printable(text)}", file=sys.stderr)


def show_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in headings:
        table.add_column(printable(heading), overflow="fold")
    for row in rows:
        table.add_row(*map(printable, row))
    width = None if sys.stdout.isatty() else PIPE_COLUMNS
    Console(markup=False, emoji=False, highlight=False, width=width).print(table)


def with_progress(items: Sequence[Item], description: str) -> Iterable[Item]:
    """`items`, with a progress bar while standard error is a terminal."""
    if not sys.stderr.isatty():
        return items
    from rich.progress import track  # slow to import

    return track(items, description, console=Console(stderr=True), transient=True)
