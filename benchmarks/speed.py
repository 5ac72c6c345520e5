"""Time and peak memory of every command, Python call, model, reader and HTTP route, on made-up records.

    python -m benchmarks.speed [--only commands,python,models,readers,http] [--sizes 3] [--match TEXT]

Each job runs on one station, on a large input, and on ten times that. The floor is a process that only imports
Polars and reads the same rows from Parquet. The ratios to real peers have their own scripts in this folder.
"""

import argparse
import gzip
import sys
import tempfile
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.harness import STATIONCAST, measure
from stationcast.api.result import write_table
from stationcast.core.panel import Panel
from stationcast.run.catalogue import CATALOGUE, WRAPPERS
from stationcast.testing import sample_panel

SCRATCH = tempfile.TemporaryDirectory()
FOLDER = Path(SCRATCH.name)
MANY, FEW = (1, 200, 2000), (1, 2, 20)  # stations, for quick and for slow jobs


@cache
def record(stations, suffix=".parquet"):
    """Forty years of monthly temperature and rain, from 1980."""
    pairs = [sample_panel(years=40, seed=seed) for seed in range(min(stations, 50))]
    values = np.resize(np.concatenate([pair.values[:2] for pair in pairs]), (2 * stations, 480)).round(1)
    names = tuple(f"s{row // 2:05}" for row in range(2 * stations))
    table = Panel(names, ("precip", "tmean") * stations, "monthly", 120, values).to_table()
    path = FOLDER / f"{stations}{suffix}"
    if suffix == ".xlsx":
        table.pivot("variable", values="value").write_excel(path)
    elif suffix == ".wide.csv":
        table.pivot("variable", values="value").write_csv(path, separator=";", decimal_comma=True)
    elif suffix == ".csv.gz":
        path.write_bytes(gzip.compress(record(stations, ".csv").read_bytes(), 1))
    else:
        write_table(table, path)
    return path


@cache
def floor(stations):
    return measure(
        sys.executable, "-c", f"import polars; polars.read_parquet({str(record(stations))!r})", repeats=2
    )


def command(*words, suffix=".parquet"):
    """`{in}` is the record, and `{out}` a name that is the same for all jobs of one size."""

    def job(stations):
        names = {"in": record(stations, suffix), "out": FOLDER / f"out{stations}"}
        return measure(*STATIONCAST, *(word.format_map(names) for word in words))

    return job


def python(call):
    return lambda stations: measure(
        sys.executable, "-c", f"import stationcast as s; f = {str(record(stations))!r}; s.{call}"
    )


def jobs():
    """Section, name, sizes and a function from a size to a cost."""
    for name, sizes, words in [
        ("--help", (1,), "--help"),
        ("models", (1,), "models"),
        ("forecast --no-verify", MANY, "forecast {in} --no-verify -o {out}.csv"),
        ("forecast", MANY, "forecast {in} -o {out}.csv"),
        ("forecast --report", MANY, "forecast {in} --report {out}.html"),
        ("forecast --product seasons", MANY, "forecast {in} --product seasons"),
        ("forecast --product spi3", MANY, "forecast {in} --product spi3"),
        ("backtest", MANY, "backtest {in} --horizon 3 -o {out}"),
        ("fit", MANY, "fit {in} -o {out}.model"),
        ("forecast --load", MANY, "forecast {in} --load {out}.model"),
        ("tune", (1, 20, 200), "tune {in} --model auto -o {out}.csv"),
        ("analyze", MANY, "analyze {in} -o {out}.analysis"),
        ("convert", MANY, "convert {in} -o {out}.nc"),
        ("stream load", MANY, "stream load {out}.store {in}"),
        ("stream status", MANY, "stream status {out}.store"),
        ("forecast STORE", MANY, "forecast {out}.store --no-verify"),
        ("study, 2 epochs", (1,), "study weifang {in} --set epochs=2 -o {out}.study"),
    ]:
        yield "commands", name, sizes, command(*words.split())
    for call in ("read(f).to_polars()", "forecast(f)", "backtest(f, horizon=3)", "fit(f)", "analyze(f)"):
        yield "python", call, MANY, python(call)
    for name, entry in {**CATALOGUE, **{f"{name}+auto": entry for name, entry in WRAPPERS.items()}}.items():
        yield (
            "models",
            name,
            FEW if entry.extra else MANY,
            command("forecast", "{in}", "--no-verify", "--model", name),
        )
    for suffix in (".parquet", ".csv", ".csv.gz", ".wide.csv", ".xlsx", ".nc"):
        yield "readers", suffix, MANY, command("convert", "{in}", "-o", "{out}.parquet", suffix=suffix)


def show(name, sizes, costs):
    cells = (
        f"{size:>5}: {cost} {cost.seconds / floor(size).seconds:6.1f}x floor"
        for size, cost in zip(sizes, costs, strict=False)
    )
    growth = f"   growth {costs[2].seconds / costs[1].seconds:.1f}x" if len(costs) == 3 else ""
    print(f"{name:<28}", *cells, growth, flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", default="commands,python,models,readers,http")
    parser.add_argument("--sizes", type=int, default=3, help="1 for the smallest input only, 2 or 3 for more")
    parser.add_argument("--match", default="", help="only jobs whose names hold this")
    args = parser.parse_args()
    for section, name, sizes, job in jobs():
        if section in args.only and args.match in name:
            show(name, sizes, [job(size) for size in sizes[: args.sizes]])


if __name__ == "__main__":
    main()
