"""`auto` and a pooled network together, weighted and recalibrated by their errors before the origin."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from stationcast.core.calendar import PER_YEAR, Freq
from stationcast.core.climatology import NEEDED
from stationcast.core.forecast import DECILES, OK, Forecast, quantiles
from stationcast.core.model import Params, nest, unnest
from stationcast.core.panel import History
from stationcast.models.auto import Auto
from stationcast.models.nets.presets import PRESETS

# The network's share and the stretch of the spread that are tried, each with its prior's centre and width.
_SHARES, _SHARE_PRIOR = np.linspace(0, 1, 11), (0.35, 0.15)
_STRETCHES, _STRETCH_PRIOR = np.linspace(0.8, 1.25, 10), (1.0, 0.04)
_TRIAL: dict[Freq, tuple[int, int]] = {"monthly": (10, 1), "daily": (2, 9)}
"""The years of hindcasts before the first fit, and the periods between their origins."""
_HALF_LIFE_YEARS = 10
_LEVELS = np.array(list(DECILES.values()))


@dataclass(frozen=True)
class Ensemble:
    """Averages the two models' quantiles, and stretches the result about its median.

    Share and stretch are their means given the lead-1 errors of past-only hindcasts, for each variable over
    all stations. Where the network has no forecast, `auto` stands alone.
    """

    auto: Auto
    network: Any

    def fit(self, past: History) -> Params:
        year = round(PER_YEAR[past.freq])
        spare = (past.values.shape[1] - 2 * NEEDED[past.freq]) // 2
        years = int(np.clip(spare // year, 0, _TRIAL[past.freq][0]))
        first = past.cut(past.origin - years * year)
        params: Params = {
            **self._nested(self.auto.fit(first), self.network.fit(first)),
            "losses": np.zeros((len(past), len(_SHARES), len(_STRETCHES))),
            "cases": np.zeros(len(past)),
            "origin": np.array(first.origin),
        } | self._chosen(past, None)
        for left in range(years - 1, 0, -1):
            params = self.refit(params, past.cut(past.origin - left * year))
        return self._updated(params, past, self.network.fit(past)) if years else params

    def refit(self, params: Params, past: History) -> Params:
        """Scores the last fit on what has happened since, then fits both models again."""
        return self._updated(params, past, self.network.refit(unnest("network", params), past))

    def adapt(self, params: Params, past: History) -> Params:
        return self._nested(
            self.auto.fit(past), self.network.adapt(unnest("network", params), past)
        ) | self._chosen(past, None)

    def forecast(self, params: Params, past: History, horizon: int) -> Forecast:
        ours, theirs, status = self._members(params, past, horizon)
        share, stretch = (params[name][:, None, None] for name in ("share", "stretch"))
        return Forecast(_blended(ours, theirs, share, stretch), status)

    def summary(self, params: Params) -> list[dict]:
        pairs = zip(params["share"].tolist(), params["stretch"].tolist(), strict=True)
        return [{"network_share": share, "stretch": stretch} for share, stretch in pairs]

    def _members(
        self, params: Params, past: History, horizon: int
    ) -> tuple[np.ndarray, np.ndarray, tuple[str, ...]]:
        first = self.auto.forecast(unnest("auto", params), past, horizon)
        ours = np.sort(first.members)
        theirs = np.sort(self.network.forecast(unnest("network", params), past, horizon).members)
        sound = np.isfinite(theirs).all(axis=(1, 2))
        status = tuple(
            "auto alone: the network gave no forecast" if remark == OK and not fine else remark
            for remark, fine in zip(first.status, sound, strict=True)
        )
        low, high = (limit[..., None] for limit in past.bounds(past.targets(horizon)))
        return ours, np.where(sound[:, None, None], theirs.clip(low, high), ours), status

    def _updated(self, params: Params, past: History, network: Params) -> Params:
        kept = 0.5 ** ((past.origin - params["origin"]) / PER_YEAR[past.freq] / _HALF_LIFE_YEARS)
        losses, cases = params["losses"] * kept, params["cases"] * kept
        for origin in range(int(params["origin"]), past.origin, _TRIAL[past.freq][1]):
            ours, theirs = (
                quantiles(one[:, 0], _LEVELS)[:, None, None]
                for one in self._members(params, past.cut(origin), 1)[:2]
            )
            tried = _blended(ours, theirs, _SHARES[:, None, None], _STRETCHES[:, None])
            miss = past.at(np.array([origin + 1]))[..., None, None] - tried
            loss = np.maximum(_LEVELS * miss, (_LEVELS - 1) * miss).sum(axis=-1)
            losses, cases = losses + np.nan_to_num(loss), cases + np.isfinite(loss[:, 0, 0])
        record = {"losses": losses, "cases": cases, "origin": np.array(past.origin)}
        return self._nested(self.auto.fit(past), network) | record | self._chosen(past, record)

    @staticmethod
    def _nested(auto: Params, network: Params) -> dict[str, np.ndarray]:
        return nest("auto", auto) | nest("network", network)

    @staticmethod
    def _chosen(past: History, record: Params | None) -> dict[str, np.ndarray]:
        """A CRPS that is 1% higher costs about 0.01 of log likelihood for each independent case."""
        surprise = np.add.outer(
            *(
                ((grid - centre) / width) ** 2 / 2
                for grid, (centre, width) in [(_SHARES, _SHARE_PRIOR), (_STRETCHES, _STRETCH_PRIOR)]
            )
        )
        surprise = np.broadcast_to(surprise, (len(past), *surprise.shape))
        if record is not None:
            best = record["losses"].min(axis=(1, 2), keepdims=True)
            excess = (record["losses"] - best) / (best + 1e-12) * record["cases"][:, None, None]
            alike = np.equal.outer(past.variables, past.variables) * (record["cases"] > 0)
            # Stations share their weather: n of them are worth about the root of n.
            surprise = surprise + np.tensordot(
                alike / np.sqrt(alike.sum(axis=1, keepdims=True).clip(1)), excess, 1
            )
        belief = np.exp(surprise.min(axis=(1, 2), keepdims=True) - surprise)
        belief /= belief.sum(axis=(1, 2), keepdims=True)
        return {"share": belief.sum(axis=2) @ _SHARES, "stretch": belief.sum(axis=1) @ _STRETCHES}


def _blended(ours: np.ndarray, theirs: np.ndarray, share: np.ndarray, stretch: np.ndarray) -> np.ndarray:
    members = ours + share * (theirs - ours)
    median = quantiles(members, [0.5])
    return median + stretch * (members - median)


ENSEMBLE = Ensemble(Auto(), PRESETS["cnn-lstm-gru"])
