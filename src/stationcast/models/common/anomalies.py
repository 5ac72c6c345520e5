"""Standardised anomalies: what is left of a series without its season and trend."""

from dataclasses import dataclass

import numpy as np

from stationcast.core.climatology import NEEDED
from stationcast.core.model import Params
from stationcast.core.panel import History
from stationcast.models.auto import climate, samples
from stationcast.models.auto.arrays import Sample


@dataclass(frozen=True)
class Anomalies:
    """The climatology of `auto`, for each series by itself and on the variable's own scale.

    It is a recency-weighted harmonic cycle with a shrunk trend and a smooth seasonal spread. A series that is
    too short to show its seasons comes out as NaN.
    """

    def fit(self, past: History) -> Params:
        periods = samples.window(past, samples.LONGEST_FIT[past.freq])
        values = past.at(periods) / past.days(periods)
        seen = ~np.isnan(values)
        alone = np.zeros((len(past), len(past)))
        sample = Sample(np.nan_to_num(values), seen.astype(float), alone, None, periods, past.freq)
        kind = samples.kinds(past.variables)
        prior = {name: rows[kind] for name, rows in samples.priors(past.freq).items()}
        prior["outlier"][
            kind == samples.RAIN
        ] = -np.inf  # on this scale wet months are the rule, not outliers
        fitted = climate.fit(prior, sample)
        fitted["centre"][seen.sum(axis=1) < NEEDED[past.freq]] = np.nan
        return fitted | {"origin": np.array(past.origin)}

    def expected(self, params: Params, past: History, periods: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The centre and the spread of each series in these periods, each [series, period]."""
        centre, season = climate.expected(params, climate.design(periods, int(params["origin"]), past.freq))
        days = past.days(periods)
        return centre * days, params["unit"] * np.exp(season) * days

    def standardise(self, params: Params, past: History) -> np.ndarray:
        """Anomalies [series, time] with a spread of about 1. Gaps stay NaN."""
        centre, spread = self.expected(params, past, past.periods)
        return (past.values - centre) / spread

    def restore(self, params: Params, past: History, anomalies: np.ndarray) -> np.ndarray:
        """Members [series, lead, member] in the variable's units, from standardised ones."""
        centre, spread = self.expected(params, past, past.targets(anomalies.shape[1]))
        return centre[..., None] + spread[..., None] * anomalies
