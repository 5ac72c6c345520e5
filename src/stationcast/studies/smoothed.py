"""The Delhi paper's SARIMA, which sees only the STL trend and season of monthly values."""

from dataclasses import dataclass

import numpy as np

from stationcast.analysis.stationarity import stl
from stationcast.core import calendar
from stationcast.core.forecast import Forecast
from stationcast.core.model import Params
from stationcast.core.panel import History, Panel
from stationcast.models.statistical.arima import Sarima
from stationcast.readers.aggregate import aggregate


def months_of(days: Panel | History) -> Panel:
    """The months of some daily series that had ended by their last day. An incomplete month is a gap."""
    first, after = calendar.dates([days.start, days.end + 1], "daily").astype("datetime64[M]").astype(int)
    table = Panel(days.stations, days.variables, "daily", days.start, days.values).to_table()
    complete = aggregate(table, "monthly", step="daily") if len(table) else table
    values = np.full((len(days), after - first), np.nan)
    if len(complete):
        found = Panel.from_table(complete, "monthly")
        values[[days.keys.index(key) for key in found.keys]] = found.at(np.arange(first, after))
    return Panel(days.stations, days.variables, "monthly", int(first), values)


@dataclass(frozen=True)
class SmoothedSarima(Sarima):
    """The decomposition is made anew at each origin, from the months up to it.

    Given days, it forecasts their months, and draws straight lines between the middles of those.
    """

    def fit(self, past: History) -> Params:
        return super().fit(_smoothed(past))

    def refit(self, params: Params, past: History) -> Params:
        return super().refit(params, _smoothed(past))

    def forecast(self, params: Params, past: History, horizon: int) -> Forecast:
        months = _smoothed(past)
        if past.freq == "monthly":
            return super().forecast(params, months, horizon)
        count = horizon // 28 + 3
        ahead = super().forecast(params, months, count)
        latest = np.where(
            np.isnan(months.values[:, -1:, None]), ahead.members[:, :1], months.values[:, -1:, None]
        )
        knots = np.concatenate([latest, ahead.members], axis=1)
        periods = months.origin + np.arange(count + 1)
        lengths = calendar.days_in(periods, "monthly")
        middles = calendar.dates(periods, "monthly").astype(int) + (lengths - 1) / 2
        knots = knots / months.days(periods)[..., None]
        weights = np.array([np.interp(past.targets(horizon), middles, one) for one in np.eye(count + 1)])
        return Forecast(np.einsum("skm,kl->slm", knots, weights), ahead.status)


def _smoothed(past: History) -> History:
    months = past if past.freq == "monthly" else months_of(past)
    parts = [stl(values, 12) for values in months.values]
    values = np.array([part.trend + part.season for part in parts])
    return History(months.stations, months.variables, "monthly", months.start, values)
