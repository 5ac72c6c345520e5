"""Time and peak memory of every command, Python call, model, reader and HTTP route, on made-up records.

    python -m benchmarks.speed [--only commands,python,models,readers,http] [--sizes 3] [--match TEXT]

Each job runs on one station, on a large input, and on ten times that. The floor is a process that only
imports Polars and reads the same rows from Parquet. The ratios to real peers have their own scripts in this
folder.
"""

import argparse
import gzip
import re
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

import httpx
import numpy as np
import polars as pl
import psutil

from benchmarks.harness import STATIONCAST, Cost, measure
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
        if not entry.usable:
            continue
        yield (
            "models",
            name,
            FEW if entry.extra else MANY,
            command("forecast", "{in}", "--no-verify", "--model", name),
        )
    for suffix in (".parquet", ".csv", ".csv.gz", ".wide.csv", ".xlsx", ".nc"):
        yield "readers", suffix, MANY, command("convert", "{in}", "-o", "{out}.parquet", suffix=suffix)


def routes(stations):
    """The cost of each route, on a fresh server with an empty store. Memory is the server's at the end."""
    words = (*STATIONCAST, "serve", FOLDER / f"served{stations}", "--create", "--port", "0")
    server, costs = subprocess.Popen(words, stdout=subprocess.PIPE, text=True), {}
    try:
        address = re.search(r"http://\S+", server.stdout.readline())[0]
        client = httpx.Client(base_url=address, timeout=600, trust_env=False)

        def timed(name, ask):
            began = time.perf_counter()
            answer = ask().raise_for_status()
            seconds = time.perf_counter() - began
            costs[name] = Cost(seconds, psutil.Process(server.pid).memory_info().rss / 1e6)
            return answer

        def get(path, name=None):
            return timed(f"GET {name or path}", lambda: client.get(path))

        def post(path, name=None, **body):
            return timed(f"POST {name or path}", lambda: client.post(path, **body)).json()

        def finished():
            while (answer := client.get(job)).json()["state"] in ("queued", "running"):
                time.sleep(0.02)
            return answer

        for path in ("/", "/docs", "/api/info"):
            get(path)
        dataset = post("/api/datasets", files={"files": ("in.csv", record(stations, ".csv").read_bytes())})[
            "id"
        ]
        post(f"/api/datasets/{dataset}/read", "/api/datasets/ID/read", json={})
        job = "/api/jobs/" + post("/api/jobs", json={"dataset": dataset})["id"]
        timed("the job, until done", finished)
        for tail in ("/rows", "/files/report.html"):
            get(job + tail, f"/api/jobs/ID{tail}")
        timed("DELETE /api/jobs/ID", lambda: client.delete(job))
        readings = pl.read_parquet(record(stations)).filter(
            pl.col("time").dt.year() == 2019, variable="tmean"
        )
        post(
            "/api/readings",
            json=readings.head(20_000).with_columns(pl.col("time").cast(pl.String)).to_dicts(),
        )
        for path in ("/api/status", "/api/forecasts", "/api/live"):
            get(path)
    finally:
        server.terminate()
        server.wait()
    return costs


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
    if "http" in args.only:
        costs = [routes(size) for size in MANY[: args.sizes]]
        for name in costs[0]:
            show(name, MANY, [one[name] for one in costs])


if __name__ == "__main__":
    main()
