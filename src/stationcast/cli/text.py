"""Notes, tables and progress on a terminal."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from time import monotonic
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import polars as pl

_MOST_ROWS = 120


def lines(table: "pl.DataFrame", formats: Mapping[str, str]) -> Iterator[str]:
    """The columns named in `formats`, which holds the format spec of each."""
    rows = [
        {
            name: "-" if row[name] is None else printable(format(row[name], form))
            for name, form in formats.items()
        }
        for row in table.head(_MOST_ROWS).iter_rows(named=True)
    ]
    yield from aligned(rows) if rows else ()
    if len(table) > _MOST_ROWS:
        yield f"  ... and {len(table) - _MOST_ROWS:,} more rows."


def aligned(rows: Sequence[dict[str, str]]) -> Iterator[str]:
    """The first and last columns are words, and the rest numbers."""
    lines = [list(rows[0]), *(list(row.values()) for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for first, *middle, last in lines:
        yield "  ".join(["", first.ljust(widths[0]), *map(str.rjust, middle, widths[1:]), last])


def printable(text: object) -> str:
    """A name from a file cannot move the cursor or recolour the terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in str(text))


def show_notes(notes: Iterable[str]) -> None:
    """Print what was read and left out, on stderr."""
    for note in notes:
        print(printable(note), file=sys.stderr)


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int], None]]:
    """A callback for `progress=`. The bar appears on a terminal once a run has taken a second."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import Progress

    bar, began = Progress(console=Console(stderr=True), transient=True), monotonic()
    task = bar.add_task(title)

    def advance(done: int, total: int) -> None:
        bar.update(task, completed=done, total=total)
        if monotonic() - began > 1:
            bar.start()

    try:
        yield advance
    finally:
        bar.stop()
