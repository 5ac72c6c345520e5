from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import stationcast
from stationcast import Forecast, InputError, cross_validate, grid_search
from stationcast.core.forecast import NORMAL
from stationcast.run.folds import folds
from tests.studies.made import QUICK, record, shifted


@dataclass(frozen=True)
class Damped:
    """Monthly means plus a share of the last anomaly."""

    memory: float = 0.0
    fails: bool = False

    def fit(self, past):
        months = past.periods % 12
        return {"means": np.stack([np.nanmean(past.values[:, months == m], axis=1) for m in range(12)], 1)}

    def forecast(self, params, past, horizon):
        anomaly = np.nan_to_num(past.values[:, -1] - params["means"][:, past.origin % 12])
        centre = params["means"][:, past.targets(horizon) % 12] + self.memory * anomaly[:, None]
        return Forecast(centre[..., None] + NORMAL * (np.nan if self.fails else 0.7))


@pytest.mark.parametrize("scheme", ["forward", "blocked", "random"])
def test_folds_test_each_period_once_and_never_learn_from_it(scheme):
    scored = np.random.default_rng(0).random(200) < 0.8
    scored[:30] = False
    found = folds(scored, 7, scheme)
    assert (sum(fold.test.astype(int) for fold in found) == scored).all()
    assert not any((fold.test & fold.training).any() for fold in found)
    later = [fold.training[fold.test.argmax() :].any() for fold in found]
    assert any(later) == (scheme != "forward") == found[0].optimistic
    runs = all(np.ptp(np.flatnonzero(fold.test[scored])) + 1 == fold.test.sum() for fold in found)
    assert runs == (scheme != "random")


def test_forward_folds_are_a_backtest_with_one_fit_each():
    table = record(memory=0.6)
    ours = cross_validate(table, model="persistence", folds=5).table
    theirs = stationcast.backtest(table, models="persistence", start="2000-01", refit_every=24, horizon=1)
    assert ours["n"].to_list() == [24] * 5 + [120]
    columns = ["n", "rmse", "mae", "crps", "crps_skill"]
    assert_frame_equal(ours[-1].select(columns), theirs.scores.filter(season="all").select(columns))


def test_a_forward_fold_does_not_depend_on_later_values():
    table = record(memory=0.6)
    before, after = (
        cross_validate(one, model="persistence", horizon=3).table.filter(pl.col("fold") < "fold 4")
        for one in (table, shifted(table, "2006-01-01"))
    )
    assert_frame_equal(
        before.filter(pl.col("fold") != "all folds"), after.filter(pl.col("fold") != "all folds")
    )
    assert (after.filter(fold="all folds")["rmse"] > before.filter(fold="all folds")["rmse"]).all()


def test_a_grid_search_finds_a_planted_setting_without_its_test_period():
    table = pl.concat(record(480, memory=0.7, seed=seed, station=f"S{seed}") for seed in range(3))
    grid = {"memory": np.array([0.0, 0.35, 0.7, 1.0])}
    found = grid_search(table, grid, model=Damped(), folds=3)
    assert found.best == {"memory": 0.7}
    assert found.model.model == Damped(0.7)
    tuned, untuned = found.test["rmse"]
    assert tuned == pytest.approx(np.sqrt(1 - 0.7**2), rel=0.12)
    assert untuned == pytest.approx(1, rel=0.2)
    assert found.folds["last"].max() < found.test["first"].min()

    moved = grid_search(shifted(table, found.test["first"].min()), grid, model=Damped(), folds=3)
    assert_frame_equal(moved.table, found.table)


def test_a_candidate_cannot_win_on_its_fallback():
    found = grid_search(record(memory=0.8), {"fails": [True, False]}, model=Damped(), folds=2)
    assert found.best == {"fails": False}
    assert found.table["crps_skill"][1] > found.table["crps_skill"][0]
    assert any("fails=True could not make some forecasts" in note for note in found.notes)


@pytest.mark.parametrize("scheme", ["blocked", "random"])
def test_other_schemes_are_labelled_optimistic(scheme):
    found = cross_validate(
        record(120), model="weifang-ann", settings=QUICK, scheme=scheme, folds=2, horizon=2
    )
    assert found.table["scheme"].unique().to_list() == [f"{scheme} (optimistic)"]
    assert found.table.filter(fold="all folds", lead=1)["n"].item() == 120 - 24
    assert found.table["fallbacks"].sum() == 0
    assert "optimistic" in found.notes[-1]


def test_daily_records_with_gaps_and_closed_stations():
    days = record(1500, "daily", memory=0.8).sample(fraction=0.9, seed=0).sort("time")
    closed = record(500, "daily", station="Closed")
    found = cross_validate(pl.concat([days, closed]), model="persistence", freq="daily", folds=2).table
    assert found["n"][-1] == len(days.filter(pl.col("time") >= found["first"][-1]))
    assert found["rmse_skill"][-1] > 25


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"scheme": "random"}, "do not apply"),
        ({"scheme": "sideways"}, "no scheme"),
        ({"folds": 1}, "Give 2 to 50"),
        ({"folds": 50, "start": "2008-01"}, "too few for 50 folds"),
        ({"start": "1990-06"}, "Give a --start"),
        ({"grid": {}}, "0 combinations"),
        ({"grid": {"memory": []}}, "0 combinations"),
        ({"grid": {"memory": range(30), "fails": range(30)}}, "900 combinations"),
        ({"grid": {"memry": [1]}}, "no setting 'memry'"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(InputError, match=message):
        grid_search(record(), **{"grid": {"memory": [0]}, "model": Damped()} | arguments)


def test_a_short_record_is_refused():
    with pytest.raises(InputError, match="longer record"):
        cross_validate(record(14))


def test_the_command(cli, tmp_path):
    record(memory=0.7).write_csv(tmp_path / "in.csv")
    model = ["--model", "arima", "--folds", 2, "--start", "2006-01", "--jobs", 1]
    done = cli("tune", "in.csv", *model, "--grid", "order=[0,0,0],[1, 0, 0]", "-o", "out.csv", cwd=tmp_path)
    assert "Best: --set order=1,0,0" in done.stdout
    assert pl.read_csv(tmp_path / "out.csv")["order"].to_list() == ["1,0,0", "0,0,0"]
    assert "all folds" in cli("tune", "in.csv", cwd=tmp_path).stdout
    assert "is an input" in cli("tune", "in.csv", "-o", "in.csv", cwd=tmp_path, status=2).stderr
