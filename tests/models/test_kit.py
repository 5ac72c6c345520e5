"""The public test kit must be able to fail."""

import numpy as np
import pytest

from stationcast import Forecast
from stationcast.testing import check_model


class Honest:
    def fit(self, past):
        return {"level": np.nan_to_num(past.values).mean(axis=1)}

    def forecast(self, params, past, horizon):
        return Forecast(params["level"][:, None, None] + np.zeros((horizon, 1)) + [-1, 0, 1])


class Remembers(Honest):
    """Keeps the longest history that it has seen, and reads its forecasts from it."""

    longest = None

    def forecast(self, params, past, horizon):
        if self.longest is None or past.origin >= self.longest.origin:
            self.longest = past
        later = np.nan_to_num(self.longest.at(past.targets(horizon)))
        return Forecast(super().forecast(params, past, horizon).members + later[..., None])


class Unseeded(Honest):
    def fit(self, past):
        return {"level": np.random.default_rng().normal(size=len(past))}


class Flat(Honest):
    def forecast(self, params, past, horizon):
        return Forecast(np.zeros((len(past), horizon)))


class Unsaveable(Honest):
    def fit(self, past):
        return {**super().fit(past), "extra": {"a": 1}}


class Spoilt(Honest):
    def fit(self, past):
        return {"level": np.full(len(past), past.values[0].mean())}


def test_an_honest_model_passes():
    check_model(Honest)


@pytest.mark.parametrize(
    ("model", "fault"),
    [
        (Remembers, "leaks"),
        (Unseeded, "two runs differ"),
        (Flat, "shape"),
        (Unsaveable, "cannot be saved"),
        (Spoilt, "spoilt"),
    ],
)
def test_a_faulty_model_fails(model, fault):
    with pytest.raises(AssertionError, match=fault):
        check_model(model)
