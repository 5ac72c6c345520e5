import datetime as dt
import json
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from stationcast.api import streaming
from stationcast.api.backtesting import backtest
from stationcast.api.forecasting import forecast
from stationcast.api.reading import read
from stationcast.api.tasks import choose_models, make_task
from stationcast.engines import local
from stationcast.run import catalogue, fitting
from stationcast.store import forecasts, saved
from stationcast.store.tables import Store
from tests.stream.feeds import assert_same_forecasts, message, messages, record

TABLE = record(3, "2000-01-01", "2012-06-01")
JUNE = pl.col("time") == dt.date(2012, 6, 1)


def feed(store, **options):
    opened = streaming.Feed(store, streaming.schedule(**{"horizon": 2} | options))

    def send(table):
        assert not any(opened.append(messages(table, monthly=True)))
        opened.update()
        return streaming.latest(store).table

    return send


def origins(table):
    rows = (
        table.select("station", pl.col("origin").dt.strftime("%Y-%m"), "provisional").unique().sort("station")
    )
    return [row[1:] for row in rows.rows()]


def issues(store):
    table = Store(store).forecasts
    return table.scan(table.files()).collect()


def test_several_groups_end_with_the_forecasts_of_a_batch_run(tmp_path):
    table, send = record(70, "2005-01-01", "2012-06-01", variables=["tmean"]), feed(tmp_path)
    send(table[:-100])
    send(table[[5]].with_columns(value=30.0))
    assert_same_forecasts(
        send(pl.concat([table[-100:], table[[5]]])), forecast(table, horizon=2, verify=False).table
    )


def test_a_pooled_forecast_is_provisional_until_its_group_has_closed(tmp_path):
    send = feed(tmp_path)
    send(TABLE.filter(~JUNE))
    assert origins(send(TABLE.filter(JUNE, station="S001"))) == [
        ("2012-05", False),
        ("2012-06", True),
        ("2012-05", False),
    ]
    assert origins(send(TABLE.filter(JUNE))) == [("2012-06", False)] * 3


def test_a_group_times_out_and_ends_as_a_batch_run_with_a_gap(tmp_path):
    table, send = TABLE.filter(~JUNE | (pl.col("station") != "S002")), feed(tmp_path, wait=1)
    assert origins(send(table)) == [("2012-06", True), ("2012-06", True), ("2012-05", False)]
    time.sleep(1)
    final = send(table.clear())
    assert not final["provisional"].any()
    assert_same_forecasts(final, forecast(table, horizon=2, verify=False).table)


def test_a_model_that_pools_nothing_waits_for_nobody(tmp_path):
    latest = feed(tmp_path, model="persistence")(TABLE.filter(~JUNE | (pl.col("station") == "S000")))
    assert origins(latest) == [("2012-06", False), ("2012-05", False), ("2012-05", False)]


def test_one_wrong_clock_harms_no_other_station(tmp_path):
    ahead = TABLE.filter(JUNE, station="S000").with_columns(pl.col("time").dt.offset_by("1y"))
    others = pl.col("station") != "S000"
    latest = feed(tmp_path, wait=0)(pl.concat([TABLE, ahead]))
    assert_same_forecasts(
        latest.filter(others), forecast(TABLE, horizon=2, verify=False).table.filter(others)
    )


def test_a_month_is_not_forecast_from_before_it_closes(tmp_path):
    table = record(1, "2008-01-01", "2012-06-30", "1d", ["tmean"])
    opened = streaming.Feed(tmp_path)
    for part, origin in ((table[:-1], "2012-05"), (table[-1], "2012-06")):
        opened.append(messages(part))
        opened.update()
        assert origins(streaming.latest(tmp_path).table) == [(origin, False)]


def test_resending_and_restarting_issue_nothing_again(tmp_path):
    send = feed(tmp_path)
    count = len(send(TABLE))
    send(TABLE)
    feed(tmp_path)(TABLE[:5])
    assert len(issues(tmp_path)) == count


def test_fits_fall_on_fixed_dates_are_kept_and_follow_corrections(tmp_path, monkeypatch):
    fits, real = [], fitting.fit
    monkeypatch.setattr(
        fitting, "fit", lambda spec, past, *more: fits.append(past.origin) or real(spec, past, *more)
    )
    options = {"model": replace(catalogue.model("auto"), extras=("stream",)), "refit_every": 12}
    feed(tmp_path, **options)(TABLE.filter(~JUNE))
    latest = feed(tmp_path, **options)(TABLE.filter(JUNE))
    assert (len(fits), set(latest["trained_through"])) == (1, {dt.date(2011, 12, 1)})
    feed(tmp_path, **options)(TABLE[[0]].with_columns(value=25.0))
    assert len(fits) == 2
    assert len(list((tmp_path / "models").iterdir())) == 1

    longer = pl.concat([TABLE, TABLE.filter(JUNE).with_columns(pl.col("time").dt.offset_by("1mo"))])
    hindcasts = backtest(longer, start="2012-01", refit_every=12, horizon=2).table
    assert_same_forecasts(latest.filter(lead=1), hindcasts.filter(origin=dt.date(2012, 6, 1)))


def test_a_saved_model_forecasts_only_what_it_has_not_seen(tmp_path):
    early, file = TABLE.filter(pl.col("time").dt.year() < 2012), tmp_path / "model"
    task = make_task(choose_models([], None, None, None)[0], "monthly", 2)
    saved.save(file, local.fit(read(early).panel, task))
    send = feed(tmp_path / "store", load=file)
    assert send(early[:-12]).is_empty()
    assert_same_forecasts(send(TABLE), forecast(TABLE, horizon=2, load=file, verify=False).table)


def test_live_skill_is_that_of_a_backtest_over_the_same_origins(tmp_path):
    send = feed(tmp_path, model="persistence")
    send(TABLE.filter(pl.col("time").dt.year() < 2012))
    assert streaming.status(tmp_path).skill.is_empty()
    for month in TABLE.filter(pl.col("time").dt.year() == 2012).partition_by("time"):
        send(month)
    scores = backtest(TABLE, models="persistence", start="2012-01", refit_every=1, horizon=2).scores
    expected = scores.filter(station="all", season="all").sort("variable", "lead")
    columns = ["n", "mae", "crps", "crps_skill"]
    np.testing.assert_allclose(streaming.status(tmp_path).skill.select(columns), expected.select(columns))


def test_a_forecast_message_holds_one_series(tmp_path):
    latest = feed(tmp_path)(TABLE)
    sent = list(map(json.loads, forecasts.messages(latest)["message"]))
    assert [lead["q50"] for one in sent for lead in one["leads"]] == latest["q50"].to_list()
    assert (sent[0]["origin"], sent[0]["leads"][1]["time"], sent[0]["format"]) == (
        "2012-06-01",
        "2012-08-01",
        1,
    )


def test_many_threads_append_beside_an_update(tmp_path):
    opened = streaming.Feed(tmp_path)

    def sensor(number):
        answers = [
            opened.append([message(f"T{number}", f"2020-01-{day:02}"), {"value": 1}]) for day in range(1, 9)
        ]
        opened.update()
        return answers

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(sensor, range(6))) == [[[None, "bad station"]] * 8] * 6
    status = streaming.status(tmp_path).to_dict()
    assert [station["readings"] for station in status["stations"]] == [8] * 6
    assert status["quarantine"] == [{"reason": "bad station", "count": 48, "last": '{"value": 1}'}]


def test_a_failed_append_is_not_acknowledged(tmp_path, monkeypatch):
    opened = streaming.Feed(tmp_path)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("stationcast.store.delta.Table.commit", lambda *_: 1 / 0)
        opened.append([message("A")])
    opened.append([message("B")])
    assert streaming.status(tmp_path).stations["station"].to_list() == ["B"]
