"""What is forecast: single periods, or seasons, years and drought indices made from their members."""

from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from stationcast.core import calendar
from stationcast.core.climatology import mean_of
from stationcast.core.forecast import LEVELS, quantiles
from stationcast.core.panel import History, Panel
from stationcast.core.variables import describe
from stationcast.models.common.anomalies import Anomalies

_PATHS = 200
_JOINS = {"sum": np.add, "min": np.minimum, "max": np.maximum}
_SPI_LIMIT = 3.09  # a chance of one in a thousand: 30 years of record say nothing beyond it


@dataclass(frozen=True)
class Product:
    """A total, mean or extreme over `span` months.

    At lead 1 it ends `ahead` months after the first forecast month, so a shorter `ahead` joins observed
    months.
    """

    name: str
    span: int = 1
    ahead: int = 0
    horizon: int = 6

    @property
    def is_spi(self) -> bool:
        return self.name.startswith("spi")

    def ends(self, origins: np.ndarray, horizon: int) -> np.ndarray:
        """The last period of each target: [origin, lead]."""
        return origins[:, None] + self.ahead + np.arange(1, horizon + 1)

    def stamps(self, ends: np.ndarray) -> np.ndarray:
        """A target's `time`: its first period, but by convention the last for a drought index."""
        return ends if self.is_spi else ends - self.span + 1

    def observed(self, panel: Panel) -> Panel:
        """The product's own record, at the last month of each span. One missing month voids a span."""
        if self.span == 1:
            return panel
        periods = np.arange(panel.start + 1 - self.span, panel.end + 1)[None]
        return replace(panel, values=self._reduce(panel, panel.at(periods)[..., None], periods)[:, 0, :, 0])

    def join(self, panel: Panel, origins: np.ndarray, paths: np.ndarray) -> np.ndarray:
        """From paths [series, origin, month, member] to the product's [series, origin, lead, member]."""
        if self.span == 1:
            return paths
        behind = self.span - 1 - self.ahead
        periods = origins[:, None] + np.arange(1 - behind, paths.shape[2] + 1)
        seen = np.repeat(panel.at(periods[:, :behind])[..., None], paths.shape[3], axis=3)
        return self._reduce(panel, np.concatenate([seen, paths], axis=2) if behind else paths, periods)

    def _reduce(self, panel: Panel, values: np.ndarray, periods: np.ndarray) -> np.ndarray:
        """Each variable's own aggregate over every `span` months in a row. Means weigh months by their days.

        `values` are [series, origin, month, member], and `periods` [origin, month].
        """
        days, count = calendar.days_in(periods, panel.freq)[..., None], periods.shape[1] - self.span + 1

        def over_span(join: np.ufunc, months: np.ndarray) -> np.ndarray:
            return reduce(join, (months[:, first : first + count] for first in range(self.span)))

        found, lengths = np.empty((*values.shape[:2], count, values.shape[3])), over_span(np.add, days)
        for row, variable in enumerate(panel.variables):
            if (way := describe(variable).aggregation) == "mean":
                found[row] = over_span(np.add, values[row] * days) / lengths
            else:
                found[row] = over_span(_JOINS[way], values[row])
        return found


PRODUCTS = {
    product.name: product
    for product in (
        Product("periods"),
        Product("seasons", span=3, ahead=2, horizon=4),
        Product("years", span=12, horizon=12),
        Product("spi3", span=3),
        Product("spi6", span=6),
    )
}


def error_ranks(past: History, leads: int) -> np.ndarray:
    """Levels [series, lead, path] that rise and fall together as past errors did: the Schaake shuffle.

    The errors are those of a regression on the last anomaly and the last year's, at the latest 200 origins
    without a gap. They stand in for any model's, so every model's season totals are coherent.
    """
    anomalies = Anomalies()
    z = anomalies.standardise(anomalies.fit(past), past)
    z = np.pad(z, ((0, 0), (max(leads + 13 - z.shape[1], 0), 0)), constant_values=np.nan)
    windows = np.lib.stride_tricks.sliding_window_view(z, 12 + leads, axis=1)
    known = np.nan_to_num(np.stack([windows[..., 11], mean_of(windows[..., :12])], axis=-1))
    whole = ~np.isnan(windows[..., 12:]).any(axis=-1)
    known, later = known * whole[..., None], np.nan_to_num(windows[..., 12:]) * whole[..., None]
    errors = later - known @ np.linalg.solve(known.mT @ known + np.eye(2), known.mT @ later)

    count = whole.sum(axis=1, keepdims=True)
    latest = np.argsort(~whole[:, ::-1], axis=1, kind="stable")
    chosen = whole.shape[1] - 1 - np.take_along_axis(latest, np.arange(_PATHS) % np.maximum(count, 1), axis=1)
    paths = np.take_along_axis(errors, chosen[..., None], axis=1).mT
    paths += 1e-6 * np.random.default_rng(0).normal(size=paths.shape[1:])  # a short record repeats its paths
    return paths.argsort(axis=-1).argsort(axis=-1)


def shuffled(members: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """Paths [series, origin, lead, path] through sorted members [series, origin, lead, member]."""
    paths = np.empty((*members.shape[:-1], _PATHS))
    for row, lead in np.ndindex(ranks.shape[:2]):
        paths[row, :, lead] = quantiles(members[row, :, lead], (ranks[row, lead] + 0.5) / _PATHS)
    return paths


def from_paths(paths: np.ndarray) -> np.ndarray:
    return quantiles(np.sort(paths), LEVELS)


def gamma_fit(totals: np.ndarray) -> np.ndarray:
    """Shape, scale and share of zeros [..., 3] of totals [..., year], by Thom's (1958) estimator."""
    wet = np.where(totals > 0, totals, np.nan)
    mean = mean_of(wet)
    spread = np.log(mean) - mean_of(np.log(wet))
    spread = np.where(spread > 1e-6, spread, 0.577)  # one wet year shows no shape: take the exponential's
    shape = (1 + np.sqrt(1 + 4 * spread / 3)) / (4 * spread)
    zeros = mean_of(np.where(np.isnan(totals), np.nan, totals == 0))
    return np.stack([shape, np.nan_to_num(mean, nan=1) / shape, zeros], axis=-1)


def spi(totals: np.ndarray, gamma: np.ndarray) -> np.ndarray:
    """The Standardized Precipitation Index (McKee et al. 1993) of totals [..., n], given `gamma_fit`.

    A total of zero takes the middle of the zeros' share (Stagge et al. 2015), so that no rain in a month that
    is always dry reads as normal.
    """
    from scipy.special import gammainc, ndtri

    shape, scale, zeros = (gamma[..., [column]] for column in range(3))
    chance = np.where(totals == 0, zeros / 2, zeros + (1 - zeros) * gammainc(shape, totals / scale))
    chance = np.where((zeros == 1) & (totals > 0), 0.5, chance)  # a span that was always dry has no scale
    return ndtri(chance).clip(-_SPI_LIMIT, _SPI_LIMIT)
