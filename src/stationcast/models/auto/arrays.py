"""What the arithmetic of `auto` works on.

That arithmetic never writes in place or branches on values. So it runs on NumPy for users, and unchanged on
JAX when the priors are learnt by gradient descent. Each prior has one row for each series.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from stationcast.core.calendar import PER_YEAR, Freq

Array: TypeAlias = Any
Arrays: TypeAlias = Mapping[str, Array]
# Weather's anomalies change in one step by at least this share of their size.
_WEATHER: dict[Freq, float] = {"monthly": 1.0, "daily": 0.6}
# A record's length in memories of its own. With fewer than this, a random walk passes for a steady series.
_SWINGS = 40


@dataclass(frozen=True)
class Sample:
    """`values` [series, time] are 0 at gaps, where `seen` is 0 and not 1.

    `alike` [series, series] marks the same variable at other stations. `partners` [2, series, series]
    averages the other temperatures, and the other signs of moisture, at the same station.
    """

    values: Array
    seen: Array
    alike: Array
    partners: Array
    periods: np.ndarray
    freq: Freq

    @property
    def per_month(self) -> float:
        return PER_YEAR[self.freq] / 12

    @property
    def shortness(self) -> Array:
        """[series, 1]: 1 for two years of values, and 0.1 for thirty."""
        return 3 / (total(self.seen) / PER_YEAR[self.freq] + 1)

    def roughness(self, anomalies: Array) -> Array:
        """[series, 1]: 1 for anomalies that change as weather's do, and towards 0 for a lake's."""
        xp, known = namespace(anomalies), self.seen[:, 1:] * self.seen[:, :-1]
        steps = total(xp.abs(anomalies[:, 1:] - anomalies[:, :-1]) * known)
        ratio = (steps + 1e-9) / (total(xp.abs(anomalies[:, 1:]) * known) + 1e-9)
        return xp.clip(ratio / _WEATHER[self.freq], 0.02, 1)

    def wandering(self, roughness: Array) -> Array:
        """[series, 1]: 0 for weather, and towards 1 for a record with too few swings to show its level."""
        swings = total(self.seen) * (_WEATHER[self.freq] * roughness) ** 2 / 2
        needed = _SWINGS * (1 - roughness**2)
        return needed**4 / (needed**4 + (swings + 1e-3) ** 4)

    def fading(self, log_rate: Array) -> Array:
        """Weights [series, time] that fall with age at a rate per year, and are 0 at gaps."""
        xp, ages = namespace(log_rate), (self.periods[-1] - self.periods) / PER_YEAR[self.freq]
        return self.seen * xp.exp(-ages * xp.exp(log_rate))


def namespace(array: Array) -> Any:
    """NumPy or JAX's NumPy."""
    return array.__array_namespace__()


def total(values: Array) -> Array:
    """The sum over the last axis, which is kept."""
    return values.sum(axis=-1, keepdims=True)


def peers(weights: Array, values: Array) -> Array:
    """The weighted mean of other series' values [series, ...]; 0 for a series that has no others."""
    return (weights @ values.reshape(len(values), -1) / (total(weights) + 1e-9)).reshape(values.shape)
