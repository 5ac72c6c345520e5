"""Fetching, against a local server that has NOAA's paths."""

import os
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from stationcast.api import fetching
from stationcast.api.reading import read, read_predictors
from stationcast.core.errors import AmbiguousInputError, InputError
from stationcast.readers import remote
from tests.readers.samples import ID, SAMPLES

STATIONS = [
    (ID, 50, 179.9, "HILL TOP"),
    ("XX000000002", 50, -179.9, "HILL FOOT"),
    ("XX000000003", 0, 0, "PORT"),
]
FILES = {
    "/pub/data/ghcn/daily/ghcnd-stations.txt": "".join(
        f"{station} {lat:8.4f} {lon:9.4f}   10.0 ZZ {name:30} GSN\n" for station, lat, lon, name in STATIONS
    ),
    f"/pub/data/ghcn/daily/all/{ID}.dly": SAMPLES["station.dly"][0],
    "/data/correlation/nina34.anom.data": "2020 2020\n2020" + " 0.5" * 12 + "\n-99.99\n",
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        fault = self.server.faults.pop(0) if self.server.faults else None
        if fault == "silence":
            self.server.closing.wait(5)
            return
        body = b"<html>Back soon</html>" if fault == "page" else FILES.get(self.path, "").encode()
        unchanged = not fault and "If-Modified-Since" in self.headers
        self.send_response(fault if isinstance(fault, int) else 304 if unchanged else 200 if body else 404)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:50] if fault == "cut" else body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setattr(remote, "_PAUSE", 0)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        running.asked, running.faults, running.closing = [], [], threading.Event()
        running.url = f"http://127.0.0.1:{running.server_port}"
        running.fetch = partial(
            fetching.fetch, folder=tmp_path / "out", cache=tmp_path / "cache", mirror=running.url
        )
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.closing.set()
        running.shutdown()


def test_stations_are_found_by_name_and_across_the_date_line(server):
    assert server.fetch(search="hill").table["name"].to_list() == ["HILL TOP ZZ", "HILL FOOT ZZ"]
    near = server.fetch(near=(50, -179.95), count=2).table
    assert near.select("station", "km").rows() == [("XX000000002", 3.6), (ID, 10.7)]
    with pytest.raises(AmbiguousInputError, match=ID):
        server.fetch("hill")
    assert len(server.asked) == 1


def test_downloads_can_be_read(server, cli, tmp_path):
    options = ("--mirror", server.url, "--cache", tmp_path / "cache")
    station, index = cli("fetch", "hill top", "nino34", "-o", tmp_path, *options).stdout.splitlines()
    assert len(read(station).table) == len(SAMPLES["station.dly"][1])
    assert len(read_predictors(index).series) == 12
    assert "PORT" in cli("fetch", "--near", "-1,0", "--count", "1", *options).stdout


@pytest.mark.parametrize("fault", [503, 429, "cut", "page", "silence"])
def test_passing_faults_are_tried_again(server, fault):
    server.faults += [fault]
    assert server.fetch(ID, timeout=1).paths[0].read_text() == SAMPLES["station.dly"][0]
    assert len(server.asked) == 2


def test_lasting_faults_leave_no_file(server, tmp_path):
    with pytest.raises(InputError, match="404"):
        server.fetch("XX000000009")
    assert len(server.asked) == 1
    server.faults += ["cut"] * 4
    with pytest.raises(InputError, match="broke off"):
        server.fetch(ID)
    assert not list(tmp_path.iterdir())


def test_an_old_copy_is_checked_and_serves_when_the_service_is_down(server, tmp_path):
    server.fetch(ID)
    (copy,) = (tmp_path / "cache").iterdir()
    for faults, warned in (([], False), ([500] * 4, True)):
        os.utime(copy, (1e9, 1e9))
        server.faults += faults
        found = server.fetch(ID)
        assert found.paths[0].read_text() == SAMPLES["station.dly"][0]
        assert bool(found.notes) == warned
    assert len(server.asked) == 6
