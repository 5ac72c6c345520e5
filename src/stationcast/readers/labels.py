"""Columns of labels as their distinct values and a code for each row."""

from collections.abc import Sequence

import numpy as np
import polars as pl


def encode(column: pl.Series) -> tuple[list, np.ndarray]:
    """The distinct values in order of appearance, and each row's place among them."""
    head = column.head(1000)
    if head.rle().len() * 8 < len(head):  # a column in runs needs no hashing
        runs = column.rle().struct.unnest()
        if len(runs) * 4 < len(column):
            labels, codes = encode(runs["value"])
            return labels, np.repeat(codes, runs["len"].to_numpy())
    if column.dtype == pl.String and not column.has_nulls():
        # In rows sorted by time, every station has usually been seen early on.
        for seen in (column.head(100_000), column):
            distinct = seen.unique(maintain_order=True)
            places = column.cast(pl.Enum(distinct), strict=False).to_physical()
            if not places.has_nulls():
                break
    else:
        distinct = column.unique(maintain_order=True)
        places = column.replace_strict(distinct, pl.int_range(len(distinct), eager=True), default=0)
    return distinct.to_list(), places.cast(pl.Int32).to_numpy()


def combine(columns: Sequence[tuple[list, np.ndarray]]) -> tuple[list[tuple], np.ndarray]:
    """Several encoded columns as one, whose labels are tuples."""
    labels, codes = [(label,) for label in columns[0][0]], columns[0][1]
    for more, places in columns[1:]:
        width = len(more)
        if len(labels) * width <= 100_000:
            pairs, codes = range(len(labels) * width), codes * width + places if width > 1 else codes
        else:
            pairs, codes = encode(pl.Series(codes.astype(np.int64) * width + places))  # type: ignore[assignment]
        labels = [(*labels[pair // width], more[pair % width]) for pair in pairs]
    return labels, codes
