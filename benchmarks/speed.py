"""Time and peak memory of every command, Python call, model, reader and HTTP route, on made-up records.

    python -m benchmarks.speed [--only commands,python,models,readers,http,kafka] [--sizes 3] [--match TEXT]

Each job runs on a small input, a large one and ten times that, and prints a row of docs/speed.md. The floor
is a process that only imports Polars and reads the same rows from Parquet. The ratios to real peers have
their own scripts in this folder. `kafka` needs Java and Maven.
"""

import argparse
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import cache, partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import httpx
import polars as pl
import psutil

from benchmarks import feeds, inputs
from benchmarks.harness import STATIONCAST, Cost, measure
from benchmarks.inputs import FOLDER, made
from stationcast.run.catalogue import CATALOGUE, WRAPPERS

# Stations, by how much work each is. A study is of one station, so its sizes are years.
MANY, DAYS, SOME, FEW, YEARS = (1, 200, 2000), (1, 50, 500), (1, 10, 100), (1, 2, 20), (10, 40, 400)
MONTHLY, DAILY, ONE_STATION = "long.parquet", "days.parquet", "years.parquet"
TITLES = {
    "commands": "Command",
    "python": "Call",
    "models": "Model",
    "readers": "Input",
    "http": "Route",
    "kafka": "Command",
}
SLOW = re.compile("jinan|weifang|delhi|emd|chronos")

# `{in}` is the record, and `{out}` a name that all jobs of one size share, so later ones use earlier output.
COMMANDS = [
    ("--help", (1,), MONTHLY, "--help"),
    ("models", (1,), MONTHLY, "models"),
    ("forecast --no-verify", MANY, MONTHLY, "forecast {in} --no-verify -o {out}.csv"),
    ("forecast", MANY, MONTHLY, "forecast {in} -o {out}.csv"),
    ("forecast --report", MANY, MONTHLY, "forecast {in} --report {out}.html"),
    ("forecast --product seasons", MANY, MONTHLY, "forecast {in} --product seasons"),
    ("forecast --product spi3", MANY, MONTHLY, "forecast {in} --product spi3"),
    ("forecast --predictors", MANY, MONTHLY, "forecast {in} --predictors {index}"),
    ("forecast --freq daily", DAYS, DAILY, "forecast {in} --freq daily"),
    ("forecast --engine spark", MANY, MONTHLY, "forecast {in} --engine spark"),
    ("backtest, with its report", MANY, MONTHLY, "backtest {in} --horizon 3 -o {out}"),
    ("fit", MANY, MONTHLY, "fit {in} -o {out}.model"),
    ("forecast --load", MANY, MONTHLY, "forecast {in} --load {out}.model"),
    ("tune", MANY, MONTHLY, "tune {in} -o {out}.csv"),
    ("analyze, with its report", MANY, MONTHLY, "analyze {in} -o {out}.analysis"),
    ("study, 2 epochs", YEARS, ONE_STATION, "study weifang {in} --set epochs=2 -o {out}.study"),
    ("convert to NetCDF", MANY, MONTHLY, "convert {in} -o {out}.nc"),
    ("fetch", SOME, MONTHLY, "fetch {ids} --mirror {mirror} --cache {out}.cache -o {out}.fetched"),
    ("stream load", MANY, MONTHLY, "stream load {out}.store {in}"),
    ("stream run --watch", MANY, MONTHLY, "stream run {out}.live --watch {folder} --once"),
    ("stream status", MANY, MONTHLY, "stream status {out}.live"),
    ("stream forecasts", MANY, MONTHLY, "stream forecasts {out}.live -o {out}.csv"),
    ("forecast STORE --no-verify", MANY, MONTHLY, "forecast {out}.store --no-verify"),
]
KAFKA = [
    ("stream publish", MANY, MONTHLY, "stream publish {in} --brokers {brokers} --topic t{size}"),
    (
        "stream run --brokers",
        MANY,
        MONTHLY,
        "stream run {out}.fed --brokers {brokers} --topic t{size} --once",
    ),
]
CALLS = [
    ("read", MANY, MONTHLY, "read({in!r}).to_polars()"),
    ("read, from pandas", MANY, MONTHLY, "read(__import__('pandas').read_parquet({in!r})).to_pandas()"),
    ("forecast", MANY, MONTHLY, "forecast({in!r})"),
    ("backtest", MANY, MONTHLY, "backtest({in!r}, horizon=3)"),
    ("fit", MANY, MONTHLY, "fit({in!r})"),
    ("cross_validate", MANY, MONTHLY, "cross_validate({in!r})"),
    ("grid_search, 2 candidates", MANY, MONTHLY, "grid_search({in!r}, dict(share=[True, False]))"),
    ("analyze", MANY, MONTHLY, "analyze({in!r})"),
    ("study, 2 epochs", YEARS, ONE_STATION, "study('weifang', {in!r}, settings=dict(epochs=2))"),
    ("fetch", SOME, MONTHLY, "fetch({ids!r}.split(), {out!r}, mirror={mirror!r}, cache={out!r} + '.py')"),
    ("streaming.load", MANY, MONTHLY, "load({in!r}, {out!r} + '.loaded')"),
    ("streaming.run", MANY, MONTHLY, "run({out!r} + '.run', watch={folder!r}, once=True)"),
    ("streaming.status", MANY, MONTHLY, "status({out!r} + '.run')"),
    ("streaming.latest", MANY, MONTHLY, "latest({out!r} + '.run')"),
]


class Names(dict):
    """What a job's text may mention. Files are made when they are first asked for."""

    def __missing__(self, name):
        size, file = self["size"], self["file"]
        return str(
            {
                "in": lambda: made(size, file),
                "out": lambda: FOLDER / f"out{size}",
                "index": lambda: made(1, "nino34.data"),
                "folder": lambda: made(size, "Met Office.txt"),
                "ids": lambda: " ".join(f"XX0000{10_000 + n}" for n in range(size)),
            }[name]()
        )


def command(text, names):
    words = [word.format_map(names) for word in text.replace("{ids}", names["ids"]).split()]
    return measure(*STATIONCAST, *words)


def call(text, names):
    function = text.partition("(")[0]
    module = "stationcast.api.streaming" if function in ("load", "run", "status", "latest") else "stationcast"
    return measure(sys.executable, "-c", f"from {module} import {function}; {text.format_map(names)}")


def models():
    for name, entry in {**CATALOGUE, **{f"{name}+auto": entry for name, entry in WRAPPERS.items()}}.items():
        if entry.usable:
            sizes = FEW if SLOW.search(name) else SOME if entry.extra else MANY
            yield name, sizes, MONTHLY, f"forecast {{in}} --no-verify --model {name}"


def readers():
    for sizes, writers in ((MANY, inputs.MONTHLY), (DAYS, inputs.DAILY)):
        yield from ((name, sizes, name, "convert {in} -o {out}.parquet") for name in writers)


@cache
def floor(sizes, size):
    file = made(size, {DAYS: DAILY, YEARS: ONE_STATION}.get(sizes, MONTHLY))
    return measure(sys.executable, "-c", f"import polars; polars.read_parquet({str(file)!r})", repeats=3)


@contextmanager
def mirror():
    """A server on loopback that gives the same .dly file at every path."""

    class Handler(SimpleHTTPRequestHandler):
        def translate_path(self, path):
            return str(made(1, "GHCN-Daily.dly"))

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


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
        dataset = post("/api/datasets", files={"files": ("in.csv", made(stations, "long.csv").read_bytes())})[
            "id"
        ]
        post(f"/api/datasets/{dataset}/read", "/api/datasets/ID/read", json={})
        job = "/api/jobs/" + post("/api/jobs", json={"dataset": dataset})["id"]
        timed("the job, until done", finished)
        for tail in ("/rows", "/files/report.html"):
            get(job + tail, f"/api/jobs/ID{tail}")
        timed("DELETE /api/jobs/ID", lambda: client.delete(job))
        readings = inputs.long(stations).filter(pl.col("time").dt.year() == 2019, variable="tmean")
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


def brief(number):
    """Two significant digits, or the whole number."""
    return f"{number:#.2g}" if number < 9.95 else f"{number:.0f}"


def show(name, sizes, costs):
    """The largest size, the seconds at each, and for the largest the memory and the ratio to the floor."""
    seconds = [brief(cost.seconds) for cost in costs] + [""] * (3 - len(costs))
    size, last = sizes[len(costs) - 1], costs[-1]
    ratio = last.seconds / floor(sizes, size).seconds
    cells = [f"`{name}`", f"{size:,}", *seconds, f"{last.megabytes:,.0f}", brief(ratio)]
    print("|", " | ".join(cells), "|", flush=True)


def section(args, jobs, run, **known):
    for name, sizes, file, text in jobs:
        if re.search(args.match, name):
            show(name, sizes, [run(text, Names(known, size=n, file=file)) for n in sizes[: args.sizes]])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", default=",".join(TITLES))
    parser.add_argument("--sizes", type=int, default=3, help="1 for the smallest input only, 2 or 3 for more")
    parser.add_argument("--match", default="", help="only jobs whose names match this pattern")
    args = parser.parse_args()
    timed = partial(section, args)
    for part in args.only.split(","):
        print(f"\n| {TITLES[part]} | Largest | Small, s | Large, s | Largest, s | MB | Times the floor |")
        print("|---|" + "---:|" * 6)
        if part == "http":
            costs = [routes(size) for size in MANY[: args.sizes]]
            for name in costs[0]:
                show(name, MANY, [one[name] for one in costs])
        elif part == "kafka":
            with feeds.cluster("kafka") as (stack, _):
                timed(KAFKA, command, brokers=stack.brokers)
        else:
            jobs = {"commands": COMMANDS, "python": CALLS, "models": models(), "readers": readers()}[part]
            with mirror() as address:
                timed(jobs, call if part == "python" else command, mirror=address)


if __name__ == "__main__":
    main()
