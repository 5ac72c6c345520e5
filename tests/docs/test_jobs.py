"""The three jobs of docs/jobs.md, with the commands that the page gives."""

import datetime as dt
import os
import subprocess
import sys
from functools import partial

import numpy as np
import polars as pl
import pytest

import stationcast
from stack.launcher import until
from stationcast.api import streaming
from tests.docs.manual import ROOT, commands, examples
from tests.records import rain, record, stations

PAGE = ROOT / "docs/jobs.md"
GAUGES, STUDY, LOAD, RUN, STATUS, FORECASTS = commands(PAGE)


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_next_seasons_rain_for_40_gauges(cli, tmp_path):
    gauges = {
        name: rain(420, seed) for seed, name in enumerate([*(f"01{n:02}" for n in range(39)), "Upper dam"])
    }
    months = record(np.zeros(420), start="1991")["time"].dt.strftime("%b %Y")
    pl.DataFrame({"Month": months, **gauges}).write_excel("gauges.xlsx")
    cli(*GAUGES)
    season = pl.read_csv("season.csv", schema_overrides={"station": pl.String})
    assert season["station"].to_list() == list(gauges)
    assert season["time"].unique().to_list() == ["2026-01-01"]
    assert season["mean"].mean() == pytest.approx(180, rel=0.05)
    assert season["p_over"].is_between(0.4, 0.85).all()
    assert (season["verdict"] == "none").mean() > 0.8
    assert "Upper dam" in (tmp_path / "season.html").read_text(encoding="utf-8")


def test_a_study_then_a_model_from_a_notebook(cli, monkeypatch):
    stations(1, 240).write_csv("oxforddata.txt")
    rehearsal = {"models": "ANN", "settings": {"epochs": 2}, "jobs": 1}
    cli(*STUDY, "--models", "ANN", "--set", "epochs=2", "--jobs", 1)
    names = {"__name__": "__main__"}
    exec(examples(ROOT / "docs/extending.md")[0].partition("\ncheck_model(")[0], names)
    monkeypatch.setattr(stationcast, "study", partial(stationcast.study, **rehearsal))
    exec(*examples(PAGE, "py"), names)
    assert "Resumed: 1 of 1 fits were there from an earlier run." in names["result"].notes
    assert "RecentYears" in names["result"]._repr_html_()
    assert pl.read_csv("oxford/scores.csv").filter(model="RecentYears", period="test")["rmse"].item() < 2


def test_a_feed_survives_a_kill(cli, tmp_path):
    table, folder = stations(3, 240), tmp_path / "incoming"
    late = pl.col("time") >= dt.date(1999, 11, 1)
    table.filter(~late).write_csv("archive.csv")
    folder.mkdir()
    cli(*LOAD)
    for (month,), rows in table.filter(late).group_by("time", maintain_order=True):
        rows.write_csv(folder / f"{month}.csv", date_format="%Y-%m")
        os.utime(folder / f"{month}.csv", (0, 1e9 + month.month))
        with subprocess.Popen([sys.executable, "-m", "stationcast", *RUN], stderr=subprocess.DEVNULL) as feed:
            try:
                until(
                    lambda month=month: month in streaming.latest("weather").table["origin"], "a forecast", 60
                )
            finally:
                feed.kill()
    assert f"Readings: {len(table)} stored" in cli(*STATUS).stdout
    cli(*RUN, "--once")
    cli(*FORECASTS)
    batch = stationcast.forecast(table, verify=False).table
    assert pl.read_csv("latest.csv")["mean"].to_list() == pytest.approx(batch["mean"].to_list())
