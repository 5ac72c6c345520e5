"""What a report adds to a forecast, its size and speed on 455 stations, and the server under 50 clients."""

import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import stationcast
from benchmarks.harness import SHARED, STATIONCAST, measure
from tests.web.helpers import drawn, ended, record, serving, upload, watched_page

CLIENTS = 50


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def small(folder: Path) -> None:
    command = (*STATIONCAST, "forecast", "--example")
    plain, full = measure(*command, repeats=3), measure(*command, "--report", folder / "one.html", repeats=3)
    size = (folder / "one.html").stat().st_size / 1e6
    print(f"forecast {plain}; with --report {full}: {full.seconds / plain.seconds:.2f}x, {size:.2f} MB")


def large(folder: Path) -> None:
    path = folder / "large.html"
    for run in (stationcast.forecast, stationcast.backtest):
        began = time.perf_counter()
        result = run(SHARED / "data" / "panels" / "large.parquet")
        ran = time.perf_counter() - began
        written, size = seconds(partial(result.report, path)), path.stat().st_size / 1e6
        print(f"{run.__name__} of large.parquet {ran:.1f} s; report {written:.1f} s, {size:.1f} MB")
        with watched_page(path.as_uri()) as page:
            drawn(page)
            ready = page.evaluate("performance.now()") / 1000
            sort = seconds(page.get_by_role("button", name="Variable").first.click)
            choice = seconds(lambda: (page.locator("[data-choose]").last.click(), drawn(page)))
            print(
                f"  in Chromium: all drawn {ready:.1f} s, a sort {sort:.2f} s, another station {choice:.2f} s"
            )


def server(folder: Path) -> None:
    with serving(folder / "store", "--create") as client, ThreadPoolExecutor(CLIENTS) as pool:
        content, numbers = record().write_csv().encode(), count()
        dataset = upload(client, content)
        job = {"dataset": dataset}

        def send() -> None:
            station = f"S{next(numbers)}"
            days = [
                {"station": station, "variable": "tmean", "time": f"2020-01-{day:02}", "value": day}
                for day in range(1, 21)
            ]
            assert client.post("api/readings", json=days).json()["accepted"] == len(days)

        def run() -> dict:
            return ended(client, client.post("api/jobs", json=job).json())

        done = run()
        print(f"a forecast job, with its report: {seconds(run):.2f} s")
        routes = {
            "GET /api/info (the floor)": lambda: client.get("api/info").raise_for_status(),
            "POST /api/datasets/ID/read": lambda: client.post(
                f"api/datasets/{dataset}/read", json={}
            ).raise_for_status(),
            "GET /api/jobs/ID/rows": lambda: client.get(f"api/jobs/{done['id']}/rows").raise_for_status(),
            "POST /api/datasets": lambda: upload(client, content),
            "POST /api/readings (20)": send,
            "GET /api/status": lambda: client.get("api/status").raise_for_status(),
            "GET /api/forecasts": lambda: client.get("api/forecasts").raise_for_status(),
        }
        for name, ask in routes.items():
            alone = statistics.median(seconds(ask) for _ in range(5))
            crowd = list(pool.map(seconds, [ask] * 2 * CLIENTS))
            print(f"{name:28} alone {alone * 1000:5.0f} ms; slowest of {CLIENTS} {max(crowd) * 1000:5.0f} ms")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        for part in (small, large, server):
            if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
                part(Path(scratch))
