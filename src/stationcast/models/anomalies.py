"""Standardised anomalies: what is left of a series without its season and trend."""

from dataclasses import dataclass

import numpy as np

from stationcast.core import calendar
from stationcast.core.calendar import PER_YEAR
from stationcast.core.model import Params
from stationcast.core.panel import History


@dataclass(frozen=True)
class Anomalies:
    """A recency-weighted harmonic climatology with a shrunk trend, and a smooth seasonal spread.

    Series with under two years of values come out as NaN.
    """

    def fit(self, past: History) -> Params:
        design = self._design(past, past.periods, past.origin)
        seen = ~np.isnan(past.values)
        weights = seen * 0.5 ** ((past.origin - past.periods) / PER_YEAR[past.freq] / 30)
        gram = np.einsum("st,ti,tj->sij", weights, design, design, optimize=True)
        gram += np.diag([1e-6] + [0.1] * (design.shape[1] - 2) + [PER_YEAR[past.freq] * 20])
        mean = np.linalg.solve(gram, ((weights * np.nan_to_num(past.values)) @ design)[..., None])[..., 0]
        size = np.nan_to_num(past.values - mean @ design.T) ** 2
        months = calendar.dates(past.periods, past.freq).astype("datetime64[M]").astype(int) % 12
        kernel = np.exp(4 * (np.cos(2 * np.pi * (months[:, None] - np.arange(12)) / 12) - 1))
        spread = np.sqrt((weights * size) @ kernel / (weights @ kernel + 1e-9)) + 1e-6
        mean[seen.sum(axis=1) < 2 * PER_YEAR[past.freq]] = np.nan
        return {"mean": mean, "spread": spread, "origin": np.array(past.origin)}

    def expected(self, params: Params, past: History, periods: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The centre and the spread of each series in these periods, each [series, period]."""
        months = calendar.dates(periods, past.freq).astype("datetime64[M]").astype(int) % 12
        return params["mean"] @ self._design(past, periods, int(params["origin"])).T, params["spread"][
            :, months
        ]

    def standardise(self, params: Params, past: History) -> np.ndarray:
        """Anomalies [series, time] with a spread of about 1. Gaps stay NaN."""
        centre, spread = self.expected(params, past, past.periods)
        return (past.values - centre) / spread

    def restore(self, params: Params, past: History, anomalies: np.ndarray) -> np.ndarray:
        """Members [series, lead, member] in the variable's units, from standardised ones."""
        centre, spread = self.expected(params, past, past.targets(anomalies.shape[1]))
        return centre[..., None] + spread[..., None] * anomalies

    def _design(self, past: History, periods: np.ndarray, origin: int) -> np.ndarray:
        decades = (periods - origin) / PER_YEAR[past.freq] / 10
        return np.column_stack([np.ones(len(periods)), calendar.harmonics(periods, past.freq, 4), decades])
