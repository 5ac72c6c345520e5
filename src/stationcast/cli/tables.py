"""Columns of a frame as lines of text."""

from collections.abc import Iterator, Mapping

import polars as pl

from stationcast.cli.display import aligned, printable

_MOST_ROWS = 120


def lines(table: pl.DataFrame, formats: Mapping[str, str]) -> Iterator[str]:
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
