"""`fit`, then `forecast` and `backtest` from the saved file."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import stationcast
from stationcast.core.errors import InputError
from stationcast.run.catalogue import CATALOGUE
from stationcast.testing import sample_panel

TABLE = sample_panel().to_table()
EARLY = TABLE.filter(pl.col("time").dt.year() < 2008)
QUICK = {"gru": {"epochs": 2}, "weifang-gru": {"epochs": 2}}
# One of each family. The others share its code.
FAMILIES = ["auto", "climatology", "trend", "persistence", "seasonal-naive", *QUICK]


def outlook(table, **options):
    return stationcast.forecast(table, horizon=3, verify=False, **options).table


@pytest.fixture(scope="module")
def early_gru(tmp_path_factory):
    path = tmp_path_factory.mktemp("fit") / "gru.model"
    stationcast.fit(EARLY, model="gru", settings=QUICK["gru"]).save(path)
    return path


@pytest.mark.parametrize("name", FAMILIES)
def test_a_saved_model_forecasts_as_a_fresh_fit_does(name, tmp_path):
    assert name in CATALOGUE
    fitted = stationcast.fit(TABLE, model=name, settings=QUICK.get(name))
    fitted.save(tmp_path / "m")
    assert fitted.table["status"].to_list() == ["ok"] * 4
    assert_frame_equal(
        outlook(TABLE, load=tmp_path / "m"), outlook(TABLE, model=name, settings=QUICK.get(name))
    )


def test_it_continues_from_newer_observations_without_training(early_gru, monkeypatch):
    monkeypatch.setattr("stationcast.models.nets.training.train", None)
    table = outlook(TABLE, load=early_gru)
    assert set(table["origin"]) == {TABLE["time"].max()}
    assert set(table["status"]) == {"ok"}


def test_a_new_station_is_fine_tuned(early_gru):
    table = outlook(TABLE.with_columns(pl.col("station").replace("b", "c")), load=early_gru)
    assert dict(table.select("station", "status").unique().rows()) == {
        "a": "ok",
        "c": "fine-tuned: not in the saved model",
    }


def test_a_backtest_refuses_years_that_the_model_has_seen(early_gru):
    with pytest.raises(InputError, match="trained through 2007-12"):
        stationcast.backtest(TABLE, load=early_gru, start="2007-12")
    assert set(stationcast.backtest(TABLE, load=early_gru, start="2008-01", horizon=1).table["model"]) == {
        "gru"
    }


def test_a_model_that_fits_nothing_is_not_saved():
    with pytest.raises(InputError, match=r"fitted to no series.*too short"):
        stationcast.fit(TABLE.filter(pl.col("time").dt.year() == 1990))


def test_the_command_saves_and_reports_a_damaged_file(cli, tmp_path):
    TABLE.write_csv(tmp_path / "in.csv")
    done = cli("fit", "in.csv", "--model", "weifang-ann", "--set", "epochs=2", "-o", "m", cwd=tmp_path)
    assert "trained through 2009-12" in done.stdout
    assert "4 series: ok" in done.stdout
    (tmp_path / "m").write_bytes((tmp_path / "m").read_bytes()[:-200])
    done = cli("forecast", "in.csv", "--load", "m", "-o", "out.csv", cwd=tmp_path, status=2)
    assert "m is damaged" in done.stderr
    assert not (tmp_path / "out.csv").exists()
    assert "is an input" in cli("fit", "in.csv", "-o", "in.csv", cwd=tmp_path, status=2).stderr
