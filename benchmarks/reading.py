"""Reading against a bare polars.read_csv and against pandas.read_fwf, on made-up files.

python -m benchmarks.reading [--rows 10000000] [--files 1000]
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from stationcast import read

YEARS = 30
FWF_SAMPLE = 20


def timed(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def long_csv(folder: Path, rows: int) -> None:
    days, variables = 10_000, pl.Series(["precip", "tmax", "tmean", "tmin"])
    series = np.arange(rows) // days
    table = pl.DataFrame(
        {
            "station": pl.Series([f"XX{n:09}" for n in range(series[-1] // 4 + 1)])[series // 4],
            "variable": variables[series % 4],
            "time": np.datetime64("1995-01-01") + np.arange(rows) % days,
            "value": np.random.default_rng(0).uniform(0, 30, rows).round(1),
        }
    )
    path = folder / "long.csv"
    for order in ("station", "time"):
        table.sort(order, maintain_order=True).write_csv(path)
        pairs = [(timed(lambda: read(path).panel), timed(lambda: pl.read_csv(path))) for _ in range(5)]
        ours, bare = np.min(pairs, axis=0)
        print(
            f"{rows:,} rows of long CSV by {order}: {ours:.2f} s to a panel, "
            f"{ours / bare:.1f}x read_csv's {bare:.2f} s"
        )
    path.unlink()


def dly_files(folder: Path, count: int) -> None:
    random = np.random.default_rng(0)
    lines = [
        f"{year}{month:02}{element}" + "".join(f"{value:5}  E" for value in random.integers(0, 300, 31))
        for year in range(1990, 1990 + YEARS)
        for month in range(1, 13)
        for element in ("TMAX", "TMIN", "PRCP", "SNOW", "SNWD")
    ]
    paths = [folder / f"XX{n:09}.dly" for n in range(count)]
    for path in paths:
        path.write_text("".join(f"{path.stem}{line}\n" for line in lines))
    ours = timed(lambda: read(folder))
    sample = paths[:FWF_SAMPLE]
    widths = [11, 4, 2, 4] + [5, 1, 1, 1] * 31
    each = timed(lambda: [pd.read_fwf(path, widths=widths, header=None) for path in sample]) / len(sample)
    print(
        f"{count:,} .dly files of {YEARS} years: {ours:.2f} s, {each * count / ours:.1f}x faster than "
        f"read_fwf's {each * count:.0f} s (from {len(sample)} files)"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--files", type=int, default=1000)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if given.rows:
            long_csv(Path(scratch), given.rows)
        if given.files:
            dly_files(Path(scratch), given.files)
