"""What the wrappers share."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from stationcast.core.forecast import OK, Forecast
from stationcast.core.model import Model, Params
from stationcast.core.panel import History


@dataclass(frozen=True)
class Wrapper:
    base: Model

    @property
    def refit_years(self) -> float:
        return getattr(self.base, "refit_years", 1)

    def _fit_base(self, past: History, earlier: Params | None) -> Params:
        refit = getattr(self.base, "refit", None)
        return self.base.fit(past) if earlier is None or refit is None else refit(earlier, past)

    def _base_summary(self, params: Params, count: int) -> list[dict[str, Any]]:
        return self.base.summary(params) if hasattr(self.base, "summary") else [{} for _ in range(count)]


def centre_and_spread(forecast: Forecast, past: History) -> tuple[np.ndarray, np.ndarray]:
    """The members' mean and standard deviation [series, lead], as the unit in which errors are pooled.

    The spread is NaN where the members agree, since no error can be measured in that unit.
    """
    members = np.asarray(forecast.members, dtype=float)
    centre, spread = members.mean(axis=-1), members.std(axis=-1)
    if members.shape[-1] == 1:  # a point forecast: the size of the series' own steps will do
        steps = np.nan_to_num(np.diff(past.values, axis=1))
        spread += np.sqrt(np.sum(steps**2, axis=1, keepdims=True) / max(steps.shape[1], 1))
    return centre, np.where(spread > 1e-9 * (1 + np.abs(centre)), spread, np.nan)


def adjusted(forecast: Forecast, shift: np.ndarray, stretch: np.ndarray) -> Forecast:
    """The forecast moved by `shift` and widened by `stretch`, both [series, lead]. NaN leaves it be."""
    members = np.asarray(forecast.members, dtype=float)
    centre = members.mean(axis=-1, keepdims=True)
    changed = centre + shift[..., None] + stretch[..., None] * (members - centre)
    return Forecast(np.where(np.isnan(changed), members, changed), forecast.status or (OK,) * len(members))


def trial_origins(past: History, most: int) -> np.ndarray:
    """The latest origins whose next period is known, within the last third of the record."""
    return past.origin - np.arange(min(most, past.values.shape[1] // 3), 0, -1)


def pooled(past: History, sums: np.ndarray) -> np.ndarray:
    """Each row's `sums` [series, ...] added to those of the same variable at other stations.

    Stations share their weather, so n of them count as the square root of n.
    """
    _, variable, counts = np.unique(past.variables, return_inverse=True, return_counts=True)
    totals = np.zeros((len(counts), *sums.shape[1:]))
    np.add.at(totals, variable, sums)
    return (totals.T / np.sqrt(counts)).T[variable]
