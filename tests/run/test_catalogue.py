from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import stationcast
from stationcast import InputError
from stationcast.models.baselines import Trend
from stationcast.run import catalogue
from stationcast.run.settings import configure, settings_of
from tests.records import stations


@dataclass(frozen=True)
class Inner(Trend):
    seed: int = 0
    order: tuple = (1, 0)
    rate: float = 0.1
    name: str = "x"
    limit: int | None = None


@dataclass(frozen=True)
class Outer(Trend):
    base: Inner = Inner()
    on: bool = True


def test_settings_from_text_reach_wrapped_models():
    changes = {
        "base.order": "2,1,1",
        "base.rate": "1e-3",
        "base.name": "12",
        "base.limit": "5",
        "on": "False",
    }
    assert configure(Outer(), changes) == Outer(Inner(0, (2, 1, 1), 0.001, "12", 5), False)
    assert configure(Inner(), {"order": "3"}).order == (3,)
    assert settings_of(stationcast.model(Outer, seed=4).model)["base.seed"] == 4


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("atuo", {}, "Did you mean auto"),
        ("auto", {"windw": 3}, "no setting 'windw'. This model has: share"),
        ("auto", {"share": "maybe"}, "true or false"),
        ("no.such:thing", {}, "Cannot load"),
        ("os:sep", {}, "is not a model"),
    ],
)
def test_a_wrong_name_or_setting_is_explained(name, settings, message):
    with pytest.raises(InputError, match=message):
        stationcast.model(name, **settings)


def test_shared_settings_go_to_the_models_that_have_them():
    auto, inner = catalogue.several(["auto", Inner], {"rate": 2, "auto.share": "false", "seed": 1})
    assert (auto.model.share, inner.model) == (False, Inner(seed=1, rate=2))


@pytest.fixture
def saved(tmp_path):
    path = tmp_path / "auto.model"
    stationcast.fit(stations(3, 300).filter(pl.col("time").dt.year() < 2000)).save(path)
    return path


def test_a_saved_model_continues_as_a_backtest_does(saved):
    table = stations(3, 300)
    then = stationcast.forecast(table.filter(pl.col("time").dt.year() < 2003), load=saved, verify=False).table
    unrefitted = stationcast.backtest(table, start="2000-01", refit_every=999).table
    expected = unrefitted.filter(origin=then["origin"][0])
    assert_frame_equal(then.select("time", "mean", "q10"), expected.select("time", "mean", "q10"))


def test_a_saved_model_serves_some_of_its_stations_and_new_ones(saved):
    table = stations(4, 300).filter(pl.col("station") != "s000")
    found = stationcast.forecast(table, load=saved, horizon=1).table
    assert found["status"].to_list() == ["ok", "ok", "fitted anew: not in the saved model"]
    fresh = stationcast.forecast(table, horizon=1).table
    assert np.abs(found["mean"] - fresh["mean"]).max() < 0.6


def test_a_saved_model_is_not_scored_on_what_it_has_seen(saved):
    with pytest.raises(InputError, match=r"trained through 1999-12.*--start 2000-01"):
        stationcast.backtest(stations(3, 300), load=saved, start="1999-12")
    with pytest.raises(InputError, match="trained through 1999-12"):
        stationcast.forecast(stations(3, 200), load=saved)
    result = stationcast.backtest(stations(3, 300), load=saved, models="trend", start="2000-01")
    assert set(result.scores["model"]) == {"auto", "trend"}
