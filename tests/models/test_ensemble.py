from dataclasses import dataclass

import numpy as np
import pytest

import stationcast
from stationcast.core.forecast import NORMAL
from stationcast.models.auto import Auto
from stationcast.models.ensemble import Ensemble
from stationcast.testing import check_model
from tests.records import ar1, record, season, stations

WEATHER = ar1(492, 0)


@dataclass(frozen=True)
class Planted:
    """In the network's place: a model that is told a share of each coming anomaly, and may be biased."""

    told: float = 0
    bias: float = 0

    def fit(self, past):
        return {}

    def refit(self, params, past):
        return {}

    def forecast(self, params, past, horizon):
        steps = past.targets(horizon) - past.start
        centre = season(492)[steps] + self.told * WEATHER[steps] + self.bias
        return stationcast.Forecast(np.tile(centre[:, None] + NORMAL, (len(past), 1, 1)))


def learnt(network):
    table = record(season(480) + WEATHER[:480])
    return stationcast.forecast(table, model=Ensemble(Auto(), network), verify=False)


def test_weight_and_spread_follow_past_errors():
    helpful, biased = (
        learnt(network).details.row(0, named=True) for network in (Planted(told=0.8), Planted(bias=3))
    )
    assert helpful["network_share"] > 0.9 > 0.15 > biased["network_share"]
    assert helpful["stretch"] < 0.9, "the blend was wider than its errors"


def test_auto_stands_alone_where_the_network_fails():
    table = learnt(Planted(bias=np.nan)).table
    assert set(table["status"]) == {"auto alone: the network gave no forecast"}
    assert table["mean"].to_numpy() == pytest.approx(season(6), abs=0.6)


def test_passes_the_kit():
    check_model("ensemble", **{"network.epochs": 2, "network.seeds": 1})


def test_is_saved_continued_and_fine_tuned(tmp_path):
    table, settings = stations(2, 240), {"network.epochs": 2, "network.seeds": 1}
    stationcast.fit(table, model="ensemble", settings=settings, horizon=6).save(tmp_path / "m")
    direct = stationcast.forecast(table, model="ensemble", settings=settings, verify=False).table
    loaded = stationcast.forecast(stations(3, 240), load=tmp_path / "m", verify=False).table
    assert loaded["mean"][:12].to_list() == direct["mean"].to_list()
    assert loaded["status"][-1] == "fine-tuned: not in the saved model"
