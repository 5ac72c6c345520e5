"""From the raw file on, nothing after an origin may change what is forecast there."""

import datetime as dt

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import stationcast
from stationcast.core.panel import Panel
from stationcast.testing import sample_panel

ORIGIN = dt.date(2005, 6, 1)


def hindcast(path, factor, model, **options):
    """Everything but the observations and their scores, at ORIGIN."""
    table = sample_panel().to_table().with_columns(pl.col("variable").replace("tmean", "level"))
    later = (pl.col("time") > ORIGIN) & ((pl.col("variable") == "level") | (pl.col("value") < 100))
    table.with_columns(value=pl.when(later).then(pl.col("value") * factor).otherwise("value")).write_csv(path)
    result = stationcast.backtest(path, models=model, start="2004-03", end="2006-06", **options).table
    kept = result.filter(origin=ORIGIN).select(pl.exclude("observed", "^.*crps$", "^.*_rps$"))
    assert kept["mean"].count() > 0
    return kept


@pytest.mark.parametrize(
    ("model", "product"),
    [("auto", product) for product in ("periods", "seasons", "years", "spi3")]
    + [(model, "periods") for model in ("climatology", "trend", "persistence", "seasonal-naive")],
)
def test_a_hundredfold_future_changes_nothing(tmp_path, model, product):
    plain, altered = (hindcast(tmp_path / "a.csv", factor, model, product=product) for factor in (1, 100))
    assert_frame_equal(plain, altered, check_exact=True)


def test_a_model_that_opens_the_file_is_caught(tmp_path):
    class Leaky:
        def fit(self, past):
            return {}

        def forecast(self, params, past, horizon):
            whole = Panel.from_table(pl.read_csv(tmp_path / "a.csv", try_parse_dates=True), "monthly")
            return stationcast.Forecast(np.nan_to_num(whole.at(past.targets(horizon)))[..., None] + [-1, 1])

    with pytest.raises(AssertionError, match="DataFrames are different"):
        assert_frame_equal(*(hindcast(tmp_path / "a.csv", factor, Leaky()) for factor in (1, 100)))


def test_a_history_is_a_read_only_copy():
    past = sample_panel().history(300).cut(290)
    assert past.values.base is None
    with pytest.raises(ValueError, match="read-only"):
        past.values[0, 0] = 1


def test_a_hindcast_equals_the_forecast_from_a_file_that_ends_there():
    table = sample_panel().to_table()
    then = stationcast.forecast(table.filter(pl.col("time") <= ORIGIN), verify=False).table
    again = stationcast.backtest(table, start="2005-07", end="2005-07").table
    shared = [column for column in then.columns if column in again.columns]
    assert_frame_equal(then.select(shared), again.select(shared))
