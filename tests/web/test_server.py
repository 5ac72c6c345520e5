import io
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from threading import Event

import httpx
import polars as pl
import psutil
import pytest
from playwright.sync_api import expect

import stationcast
from stack.launcher import until
from stationcast.api import reading
from stationcast.core.parallel import cores
from stationcast.web.jobs import WAITING
from tests.web.helpers import ODD_NAMES, drawn, ended, record, serving, upload, watched_page

TOKEN = "a-token-for-the-tests"


@pytest.fixture(scope="module")
def client():
    with serving("--max-upload", 1) as client:
        yield client


def ambiguous():
    """Its last month is there twice, with different values."""
    table = record(ODD_NAMES[:2])
    return table.vstack(table.tail(1).with_columns(value=1.5)).write_csv().encode()


def test_the_api_gives_the_librarys_numbers(client):
    dataset = upload(client, record([*ODD_NAMES, "Left out"]).write_csv().encode(), "../up.csv")
    assert len(client.post(f"api/datasets/{dataset}/read", json={}).json()["series"]) == 8
    job = ended(client, client.post("api/jobs", json={"dataset": dataset, "stations": ODD_NAMES}).json())
    rows = client.get(f"api/jobs/{job['id']}/rows").json()
    expected = stationcast.forecast(record(ODD_NAMES)).table
    assert [row["station"] for row in rows] == expected["station"].to_list()
    assert [row["mean"] for row in rows] == pytest.approx(expected["mean"].to_list())
    files = {name: client.get(f"api/jobs/{job['id']}/files/{name}").content for name in job["files"]}
    assert "'" + ODD_NAMES[1] in pl.read_csv(io.BytesIO(files["forecast.csv"]))["station"]
    assert b"SHA-256 of ../up.csv" in files["report.html"]
    assert client.get(f"api/jobs/{job['id']}/files/view.html").status_code == 404


@pytest.mark.parametrize(
    "asked", [{"models": ["os:getcwd"]}, {"models": ["residual+os:getcwd"]}, {"load": "a.model"}]
)
def test_a_request_names_no_module_or_path(client, asked):
    assert client.post("api/jobs", json={"dataset": "example", **asked}).status_code == 422


def test_bad_input_gets_its_reason(client):
    assert client.post("api/jobs", json={"dataset": "pyproject.toml"}).status_code == 404
    job = ended(client, client.post("api/jobs", json={"dataset": "example", "horizon": 999}).json())
    assert (job["state"], job["error"]) == ("failed", "The horizon is 999. Give 1 to 120 months.")
    answer = client.post(f"api/datasets/{upload(client, b'no table', 'note.txt')}/read", json={})
    assert answer.status_code == 422
    assert "note.txt" in answer.json()["detail"]


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Origin": "http://other.example"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
def test_other_sites_are_refused(client, headers):
    assert client.get("api/info", headers=headers).status_code == 403


def test_uploads_are_bounded(client):
    assert client.post("api/datasets", files={"files": ("a.csv", b"1" * 1_000_001)}).status_code == 413
    assert client.post("api/datasets", content=iter([b"1"])).status_code == 411


def test_another_address_needs_a_token(cli):
    assert "STATIONCAST_TOKEN" in cli("serve", "--host", "0.0.0.0", status=2, timeout=60).stderr
    with serving("--token", TOKEN) as guarded:
        assert guarded.get("api/info").status_code == 401
        assert guarded.get("api/info", headers={"Authorization": "Bearer wrong"}).status_code == 401
        assert guarded.get("api/info", headers={"Authorization": f"Bearer {TOKEN}"}).status_code == 200
        assert guarded.post("api/datasets/example/read", json={}).status_code == 200  # by the cookie


def test_fifty_clients_get_a_job_or_busy_and_jobs_can_be_cancelled(client):
    slow = {"dataset": "example", "kind": "backtest", "reading": {"freq": "daily"}, "start": "1960-01"}
    with ThreadPoolExecutor(50) as pool:
        answers = list(pool.map(lambda _: client.post("api/jobs", json=slow), range(50)))
    jobs = [answer.json() for answer in answers if answer.status_code == 202]
    assert len(jobs) in (WAITING, WAITING + 1)
    assert all("busy" in answer.json()["detail"] for answer in answers if answer.status_code != 202)
    assert client.get("").status_code == 200
    assert {client.delete(f"api/jobs/{job['id']}").json()["state"] for job in jobs} == {"cancelled"}
    quick = client.post("api/jobs", json={"dataset": "example", "verify": False}).json()
    assert ended(client, quick)["state"] == "done"


def test_no_acknowledged_reading_is_lost_when_the_server_is_killed(tmp_path):
    acknowledged, enough = [], Event()

    def send(station):
        with suppress(httpx.TransportError):
            for year in count(1900):
                one = {"station": f"S{station}", "variable": "tmean", "time": f"{year}-06-01", "value": 12.5}
                if server.post("api/readings", json=[one]).json()["accepted"]:
                    acknowledged.append((one["station"], year))
                if len(acknowledged) > 200:
                    enough.set()

    with serving(tmp_path / "store", "--create") as server, ThreadPoolExecutor(50) as pool:
        senders = pool.map(send, range(50))
        enough.wait(60)
        server.process.kill()
        list(senders)
    stored = reading.read(tmp_path / "store", freq="daily").table.select("station", pl.col("time").dt.year())
    assert len(acknowledged) > 200
    assert set(acknowledged) <= set(stored.rows())


@pytest.mark.browser
def test_from_an_ambiguous_file_to_a_downloaded_outlook(client):
    with watched_page(client.address) as page:
        page.locator("#drop").wait_for()
        page.set_input_files("#files", {"name": "<b>.csv", "mimeType": "text/csv", "buffer": ambiguous()})
        page.locator("#question").get_by_role("button", name="keep the last").click()
        assert "422" in page.faults.pop()  # the browser logs the question's status
        page.get_by_label(ODD_NAMES[1]).uncheck()
        page.get_by_role("button", name="Make the outlook").click()
        expect(page.locator("h1")).to_have_text(f"Outlook for {ODD_NAMES[0]}")
        drawn(page)
        with page.expect_download() as download:
            page.get_by_role("link", name="Download the report").click()
        assert "January 2021 is likely to be warmer" in download.value.path().read_text(encoding="utf-8")
        page.get_by_role("button", name="Compare models").click()
        expect(page.locator(".answer").first).to_contain_text("has the smallest error")
        page.get_by_role("link", name="API").click()
        expect(page.get_by_role("heading", name="POST /api/jobs")).to_be_visible()


@pytest.mark.browser
def test_a_weather_services_file_becomes_an_outlook(shared):
    with serving() as server, watched_page(server.address) as page:
        page.locator("#drop").wait_for()
        page.set_input_files("#files", next((shared / "data" / "daily").glob("produkt_klima_tag_*")))
        page.get_by_role("button", name="Make the outlook").click()
        with page.expect_download() as download:
            page.get_by_role("link", name="Outlook table").click()
        assert {"tmean", "precip"} <= set(pl.read_csv(download.value.path()).drop_nulls("mean")["variable"])


@pytest.mark.browser
def test_the_live_page_shows_new_readings_and_their_forecast(tmp_path):
    months = (
        record(ODD_NAMES[:1], 5).with_columns(pl.col("time").dt.to_string("%Y-%m")).sort("time").to_dicts()
    )
    with serving(tmp_path / "store", "--create") as server, watched_page(server.address, 390) as page:
        expect(page.locator("#live")).to_contain_text("None yet")
        receipt = server.post("api/readings", json=[*months[:-2], {"station": "A"}]).json()
        assert (receipt["accepted"], receipt["rejected"][0]["index"]) == (118, 118)
        expect(page.locator("#live .answer").first).to_contain_text("December 2020")
        server.post("api/readings", json=months[-2:])
        expect(page.locator("#live .answer").first).to_contain_text("January 2021")
        expect(page.locator("#live")).to_contain_text(f"Outlook for {ODD_NAMES[0]}")
        assert server.get("api/forecasts").json()[0]["time"] == "2021-01-01"


def test_the_server_stops_at_once_during_a_job_and_leaves_no_worker(tmp_path):
    record([f"s{n}" for n in range(130)]).write_parquet(tmp_path / "many.parquet")
    with serving(tmp_path / "many.parquet") as client:
        client.post("api/jobs", json={"dataset": "source", "models": ["sarima"]}).raise_for_status()
        server = psutil.Process(client.process.pid)
        until(lambda: cores() == 1 or len(server.children()) > 2, "the workers' start", 60)
        workers = server.children()
        server.terminate()
        assert client.process.wait(30) == 0
        until(lambda: not any(map(running, workers)), "the workers' end", 30)


def running(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
