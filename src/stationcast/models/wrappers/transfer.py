"""Transfer: what long records teach, carried to short ones."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stationcast.core import calendar
from stationcast.core.calendar import PER_YEAR
from stationcast.core.forecast import LEVELS, MEMBERS, OK, Forecast, quantiles
from stationcast.core.model import Params, nest, seed_of, unnest
from stationcast.core.panel import History
from stationcast.models.common.checks import within
from stationcast.models.wrappers.wrapper import Wrapper

_FEWEST_SHARED = 24
_LEAST_CORRELATION = 0.5


@dataclass(frozen=True)
class Transfer(Wrapper):
    """Long records get the base model as it is. Those with under `years` of values borrow from them.

    A base model that can be fine-tuned, such as a network, is trained on the long records and then tuned on
    the short ones. Any other is fitted to the short records extended back in time, each by a regression on
    the long record that followed it best while both ran.
    """

    years: int = 15

    def __post_init__(self) -> None:
        within(self, 3, 100, "years")

    def fit(self, past: History) -> Params:
        return self.refit({}, past)

    def refit(self, params: Params, past: History) -> Params:
        """The base model builds on its earlier fit, where that was of the same rows."""
        short = past.counts < self.years * PER_YEAR[past.freq]
        adapt = getattr(self.base, "adapt", None)
        if adapt is None or short.all() or not short.any():
            links = _regressions(past, short)
            earlier = unnest("base", params) if "donor" in params else None
            return {**links, **nest("base", self._fit_base(_extended(links, past), earlier))}
        same = "donor" not in params and np.array_equal(params.get("short", []), short)
        taught = self._fit_base(past.take(np.flatnonzero(~short)), unnest("long", params) if same else None)
        tuned = adapt(taught, past.take(np.flatnonzero(short)))
        return {"short": short, **nest("long", taught), **nest("tuned", tuned)}

    def forecast(self, params: Params, past: History, horizon: int) -> Forecast:
        if "donor" in params:
            found = self.base.forecast(unnest("base", params), _extended(params, past), horizon)
            status = list(found.status or (OK,) * len(past))
            for row in np.flatnonzero(params["short"] & (params["donor"] < 0)):
                status[row] = "no long record to learn from" if status[row] == OK else status[row]
            return Forecast(found.members, tuple(status))
        members, remarks = np.empty((len(past), horizon, MEMBERS)), np.full(len(past), OK, dtype=object)
        for name, rows in _parts(params):
            found = self.base.forecast(unnest(name, params), past.take(rows), horizon)
            members[rows], remarks[rows] = quantiles(np.sort(found.members), LEVELS), found.status or OK
        return Forecast(members, tuple(remarks))

    def summary(self, params: Params) -> list[dict[str, Any]]:
        if "donor" in params:
            records = self._base_summary(unnest("base", params), len(params["short"]))
            return [
                one | {"learnt_from": str(name)} for one, name in zip(records, params["names"], strict=True)
            ]
        by_row = {
            row: record | {"learnt_from": "the long records" if name == "tuned" else ""}
            for name, rows in _parts(params)
            for row, record in zip(rows, self._base_summary(unnest(name, params), len(rows)), strict=True)
        }
        return [by_row[row] for row in sorted(by_row)]


def _parts(params: Params) -> list[tuple[str, np.ndarray]]:
    return [("long", np.flatnonzero(~params["short"])), ("tuned", np.flatnonzero(params["short"]))]


def _regressions(past: History, short: np.ndarray) -> dict[str, np.ndarray]:
    """For each short row: its `donor` row or -1, and the `line` from the donor's values to its own.

    The line has a slope and an offset that follows the year. `scatter` is what it leaves, by calendar month.
    """
    design = _offsets(past)
    months = calendar.months(past.periods, past.freq)
    # One rain gauge's wet season says little about another's dry one, so nearby months share a scatter.
    nearby = np.exp(4 * np.cos(np.pi / 6 * (months[:, None] - np.arange(12))))
    donor, line, scatter = np.full(len(past), -1), np.zeros((len(past), 6)), np.zeros((len(past), 12))
    variables = np.array(past.variables)
    for row in np.flatnonzero(short):
        best = _LEAST_CORRELATION
        for other in np.flatnonzero(~short & (variables == variables[row])):
            shared = ~np.isnan(past.values[row] + past.values[other])
            if shared.sum() < max(_FEWEST_SHARED, PER_YEAR[past.freq]):
                continue
            pair = past.values[[row, other]][:, shared].T
            cycles = np.linalg.lstsq(design[shared], pair)[0]
            own, theirs = (pair - design[shared] @ cycles).T
            if min(own.std(), theirs.std()) > 1e-9 and (r := np.corrcoef(own, theirs)[0, 1]) > best:
                slope = r * own.std() / theirs.std()
                best, donor[row], line[row] = r, other, [slope, *(cycles[:, 0] - slope * cycles[:, 1])]
                scatter[row] = np.sqrt(
                    (own - slope * theirs) ** 2 @ nearby[shared] / nearby[shared].sum(axis=0)
                )
    names = np.where(donor >= 0, np.array(past.stations)[donor], "")
    return {"short": short, "donor": donor, "line": line, "scatter": scatter, "names": names}


def _extended(params: Params, past: History) -> History:
    """The history with an estimate for each short record before its first value.

    Noise of the regression's own size is added, or the base model would learn too narrow a spread.
    """
    values, design = past.values.copy(), _offsets(past)
    months = calendar.months(past.periods, past.freq)
    for row in np.flatnonzero(params["donor"] >= 0).tolist():
        before = slice(int(np.isnan(values[row]).argmin()))
        slope, *offset = params["line"][row]
        # Drawn backwards from the first value, so that a period's noise is the same at every origin.
        noise = np.random.default_rng(seed_of(*past.keys[row])).standard_normal(before.stop)[::-1]
        estimate = slope * past.values[params["donor"][row], before] + design[before] @ offset
        low, high = past.take([row]).bounds(past.periods[before])
        values[row, before] = (estimate + noise * params["scatter"][row, months[before]]).clip(
            low[0], high[0]
        )
    return replace(past, values=values)


def _offsets(past: History) -> np.ndarray:
    return np.column_stack([np.ones(len(past.periods)), calendar.harmonics(past.periods, past.freq, 2)])
