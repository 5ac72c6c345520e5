"""What a pooled network sees: each series' anomalies and slow levels, its neighbours', and the season.

Everything in column t depends only on periods up to t. A gap counts as an anomaly of 0 and is flagged.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from stationcast.core import calendar
from stationcast.core.calendar import Freq
from stationcast.core.panel import History

HALF_LIVES: dict[Freq, tuple[float, ...]] = {"monthly": (0, 1, 4, 12, 48), "daily": (0, 1, 7, 60, 500)}
"""Of the moving averages, in periods. 0 is the last anomaly itself."""
LIMIT = 4.0
"""An anomaly beyond this many spreads is more often a fault than weather, and counts as this."""
_MOST_VARIABLES = 8
_USUAL_SIZE = np.sqrt(2 / np.pi)
_QUIET = 0.2


class Inputs(NamedTuple):
    """Arrays [series, time, ...]. `own` and `group` run over `HALF_LIVES`."""

    own: np.ndarray
    group: np.ndarray
    """The mean over the stations that have the same variable."""
    others: np.ndarray
    """The last anomaly and a short average of each other variable at the station."""
    season: np.ndarray
    state: np.ndarray
    """Whether the period is a gap, how unsettled the series has been, and which variable it is."""

    def last(self, count: int) -> "Inputs":
        return Inputs(*(part[:, -count:] for part in self))

    def channels(self) -> np.ndarray:
        """The network's input [series, time, channel].

        The series' own anomaly and its size are scaled up and the rest down, or a few hundred windows are
        learnt by heart from their season and slow levels before any signal is found.
        """
        anomaly = self.own[..., :1]
        rest = self.own[..., [2, 4]], self.group[..., [0, 2]], self.others[..., ::2], self.season, self.state
        parts = 2 * anomaly, 1.5 * (np.abs(anomaly) - _USUAL_SIZE), *(_QUIET * part for part in rest)
        return np.concatenate(parts, axis=-1, dtype=np.float32)

    def regressors(self) -> np.ndarray:
        """The linear start's input [series, time, regressor]."""
        quick = np.concatenate([self.own[..., [0, 2]], self.group[..., :1]], axis=-1)
        seasonal = [quick * self.season[..., [part]] for part in (0, 1)]
        return np.concatenate([self.own, self.group - self.own, *seasonal, self.others], axis=-1)


def main_variables(past: History) -> np.ndarray:
    """The variables that get channels of their own: the commonest, up to a fixed number."""
    common = Counter(sorted(past.variables)).most_common(_MOST_VARIABLES)
    return np.array(sorted(name for name, _ in common))


def rows_by_variable(past: History) -> dict[str, np.ndarray]:
    return {name: np.flatnonzero(np.array(past.variables) == name) for name in sorted(set(past.variables))}


def gather(past: History, anomalies: np.ndarray, variables: np.ndarray, count: int, *, cross: bool) -> Inputs:
    """The inputs of the last `count` periods, which may reach back before the history.

    Without `cross`, a series sees no other variable.
    """
    anomalies = np.pad(anomalies, [(0, 0), (max(count - anomalies.shape[1], 0), 0)], constant_values=np.nan)
    seen = ~np.isnan(anomalies)
    filled = np.where(seen, anomalies, 0).clip(-LIMIT, LIMIT)
    names, kinds = np.unique(past.variables, return_inverse=True)
    member = (kinds == np.arange(len(names))[:, None]).astype(float)
    mean = member @ filled / (member @ seen).clip(1)

    half_lives = HALF_LIVES[past.freq]
    own, group = np.split(_averages(np.concatenate([filled, mean]), half_lives, count), [len(past)])
    unsettled = _averages(seen * (np.abs(filled) - _USUAL_SIZE), half_lives[3:4], count)

    row_of = {key: row for row, key in enumerate(past.keys)}
    others = np.zeros((len(past), count, len(variables), 2))
    for row, (station, variable) in enumerate(past.keys if cross else ()):
        for slot, name in enumerate(variables):
            if name != variable and (station, name) in row_of:
                others[row, :, slot] = own[row_of[station, name]][:, [0, 2]]

    season = calendar.harmonics(past.origin + np.arange(1 - count, 1), past.freq, 1)
    which = np.array(past.variables)[:, None, None] == variables
    state = ~seen[:, -count:, None], unsettled, np.broadcast_to(which, (len(past), count, len(variables)))
    return Inputs(
        own,
        group[kinds],
        others.reshape(len(past), count, -1),
        np.broadcast_to(season, (len(past), count, 2)),
        np.concatenate(state, axis=-1),
    )


def _averages(values: np.ndarray, half_lives: tuple[float, ...], count: int) -> np.ndarray:
    """Exponential averages [series, count, half-life] in the last `count` columns, starting from 0."""
    keep = np.array([0.5 ** (1 / life) if life else 0.0 for life in half_lives])
    earlier = values.shape[1] - count
    level = values[:, :earlier] @ ((1 - keep) * keep ** np.arange(earlier)[::-1, None])
    found = values.T[earlier:, :, None] * (1 - keep)
    for step in found:
        step += keep * level
        level = step
    return found.swapaxes(0, 1)
