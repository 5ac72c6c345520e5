"""A real server and a real browser, for the tests of the report and of the app, and for the benchmark."""

import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from datetime import date

import httpx
import numpy as np
import polars as pl

ODD_NAMES = ['</script><img src=x onerror="alert(1)">', "=1+1 & 'O\"Hare'", "济南 القاهرة"]
QUIET = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]


def record(stations=("Alpha",), years=36):
    """Months to December 2020: a persistent temperature, and no rain from January to March."""
    rng, parts = np.random.default_rng(0), []
    times = pl.date_range(date(2021 - years, 1, 1), date(2020, 12, 1), "1mo", eager=True)
    month = np.arange(len(times)) % 12
    for station in stations:
        anomaly = np.convolve(rng.normal(size=len(times)), 0.8 ** np.arange(24))[: len(times)]
        anomaly[-1] = 4
        values = {
            "tmean": 12 - 8 * np.cos(month * np.pi / 6) + anomaly,
            "precip": rng.gamma(3, 25, len(times)) * (month > 2),
        }
        parts += [
            pl.DataFrame({"station": station, "variable": name, "time": times, "value": value.round(1)})
            for name, value in values.items()
        ]
    return pl.concat(parts)


@contextmanager
def serving(*arguments):
    """A client of `stationcast serve` on a free loopback port. Its `process` is the server."""
    command = [sys.executable, "-m", "stationcast", "serve", "--port", "0", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            address = re.search(r"http://\S+", process.stdout.readline())[0]
            with httpx.Client(
                base_url=address,
                timeout=120,
                trust_env=False,
                limits=httpx.Limits(max_keepalive_connections=64),
            ) as client:
                client.process, client.address = process, address
                yield client
        finally:
            process.terminate()


def upload(client, content, name="station.csv"):
    return client.post("api/datasets", files={"files": (name, content)}).raise_for_status().json()["id"]


def ended(client, job):
    deadline = time.monotonic() + 300
    while job["state"] in ("queued", "running") and time.monotonic() < deadline:
        time.sleep(0.05)
        job = client.get(f"api/jobs/{job['id']}").json()
    return job


@contextmanager
def watched_page(address, width=1100):
    """A page west of Greenwich, where bare dates go wrong. Any console error or outside request fails."""
    from playwright.sync_api import expect, sync_playwright

    if not shutil.which("chromium"):
        from tests.conftest import unavailable

        unavailable("chromium")
    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page = browser.new_page(viewport={"width": width, "height": 900}, timezone_id="America/Denver")
        page.faults = faults = []
        page.on(
            "console", lambda message: message.type in ("error", "warning") and faults.append(message.text)
        )
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("dialog", lambda dialog: (faults.append("a dialog opened"), dialog.dismiss()))
        page.on(
            "request",
            lambda request: request.url.startswith((address, "data:")) or faults.append(request.url),
        )
        page.goto(address)
        yield page
        assert faults == []


def drawn(page):
    page.locator(".chart svg").first.wait_for(timeout=20_000)
    page.locator(".chart:not([data-drawn])").first.wait_for(state="detached", timeout=20_000)
