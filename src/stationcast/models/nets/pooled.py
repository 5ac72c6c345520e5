"""The default way to train: one network for all series, on standardised anomalies, giving a distribution."""

from dataclasses import dataclass, replace
from itertools import count
from math import gcd
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from stationcast.core import calendar
from stationcast.core.calendar import PER_YEAR, Freq
from stationcast.core.climatology import mean_of
from stationcast.core.errors import InputError
from stationcast.core.forecast import MEMBERS, OK, Forecast
from stationcast.core.model import Params, nest, seed_of, unnest
from stationcast.core.panel import History
from stationcast.core.parallel import pmap
from stationcast.models.common.anomalies import Anomalies
from stationcast.models.common.checks import within
from stationcast.models.nets import inputs, linear, shapes
from stationcast.models.nets.inputs import LIMIT
from stationcast.models.nets.settings import LEAST_SQUARES, Architecture, Settings

_YEARS: dict[Freq, int] = {"monthly": 100, "daily": 20}
_MOST_VALUES = 600_000
"""How far back the networks and their linear start look: these years, or fewer in a large group."""
_MOST_LEADS: dict[Freq, int] = {"monthly": 24, "daily": 45}
_LEAST_WINDOWS = 60
# Levenberg-Marquardt's time is cubic in the number of targets, so it gets few windows and leads.
_LEAST_SQUARES_WINDOWS, _LEAST_SQUARES_LEADS = 500, 2
_WIDEN = 1.06
"""Errors inside the record are smaller than new ones, since the normals were fitted to them too."""


class _Record(NamedTuple):
    """Windows [series, origin, time, channel], and the linear start's errors [series, origin, lead].

    The errors have a spread near 1, and are NaN where their weight is 0.
    """

    windows: np.ndarray
    errors: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True)
class PooledNetwork(Settings):
    """Shifts a linear forecast of every lead's anomaly, and scales its spread, to lower the CRPS.

    The network starts by changing nothing and keeps only epochs that help on the validation tail, so it
    cannot fall far behind its linear start. `seeds` networks are averaged. A gap is flagged in a window and
    has no weight as a target. Leads past the trained ones repeat the last one's anomaly.
    """

    pool: int = 1
    units: int = 16
    epochs: int = 80
    batch_size: int = 32
    learning_rate: float = 0.004
    l2: float = 3e-5
    validation: float = 0.2
    patience: int | None = 15
    refit_years: int = 1
    retrain_years: int = 10
    seeds: int = 3
    cross_variables: bool = True
    max_windows: int = 8000

    def __post_init__(self) -> None:
        super().__post_init__()
        within(self, 1, 100, "seeds", "retrain_years")
        within(self, _LEAST_WINDOWS, 250_000, "max_windows")
        if self.output_activation != "linear":
            raise InputError("Anomalies have either sign, so output_activation must be 'linear' here.")

    def fit(self, past: History) -> Params:
        return self._fit(past)

    def refit(self, params: Params, past: History) -> Params:
        """New normals, linear start and error shapes. The networks stay until they are due for training."""
        return self._fit(past, kept=params if past.origin < params["due"] else None)

    def adapt(self, params: Params, past: History) -> Params:
        """Train on from the saved networks, with the saved linear start as the prior of the new one."""
        return self._fit(past, donor=params)

    def forecast(self, params: Params, past: History, horizon: int) -> Forecast:
        if not len(params["weights"]):
            nothing = np.full((len(past), horizon, MEMBERS), np.nan)
            return Forecast(nothing, ("training diverged",) * len(past))
        normals, past = unnest("normals", params), _recent(past)
        anomalies = Anomalies().standardise(normals, past)
        given = inputs.gather(past, anomalies, params["variables"], self.window, cross=self.cross_variables)
        start = linear.predict(unnest("linear", params), past, given.last(1))[:, 0]
        shift, stretch = self._run(params, given.channels())
        centre, spread = start + shift * params["scale"], stretch * params["spread"]

        lead = np.minimum(np.arange(horizon), start.shape[1] - 1)
        first, last = params["shapes"][:, :, calendar.months(past.targets(horizon), past.freq)]
        shape = last + (first - last) / (1 + lead[:, None])
        members = Anomalies().restore(normals, past, centre[:, lead, None] + spread[:, lead, None] * shape)
        remark = OK if len(params["weights"]) == self.seeds else "training diverged for some seeds"
        return Forecast(members, (remark,) * len(past))

    def summary(self, params: Params) -> list[dict]:
        record = {"weights": params["weights"].shape[1], "kept_epochs": ",".join(map(str, params["epochs"]))}
        used = params["linear/outside"][:, 0, 1:] != 0
        return [record | {"predictor_terms": int(terms.sum())} for terms in used]

    def _fit(self, past: History, donor: Params | None = None, kept: Params | None = None) -> Params:
        params, record = self._start(past, donor)
        past = _recent(past)
        if kept is None:
            rng = np.random.default_rng(seed_of(self.seed, past.keys[0], past.origin))
            params |= self._train(record, rng, donor)
            # A young record's networks are due when it has doubled.
            wait = min(round(self.retrain_years * PER_YEAR[past.freq]), len(past.periods))
            params["due"] = np.array(past.origin + wait)
        else:
            params |= {name: kept[name] for name in ("weights", "epochs", "due")}
        return params | self._calibrate(params, past, record) if len(params["weights"]) else params

    def _start(self, past: History, donor: Params | None) -> tuple[dict[str, Any], _Record]:
        """Fit the normals and the linear start."""
        normals, past = Anomalies().fit(past), _recent(past)
        length, leads = len(past.periods), min(self.lead_count(past.freq), _MOST_LEADS[past.freq])
        variables = inputs.main_variables(past) if donor is None else donor["variables"]
        anomalies = Anomalies().standardise(normals, past)
        padded = inputs.gather(
            past, anomalies, variables, length + self.window - 1, cross=self.cross_variables
        )
        given, seen = padded.last(length), ~np.isnan(anomalies)

        # A score in the variable's units counts a month by its spread, so a dry season counts little.
        spread = Anomalies().expected(normals, past, past.periods)[1]
        weights = _ahead(np.where(seen, spread / mean_of(spread)[:, None], 0), leads, 0)
        weights = weights * np.maximum.accumulate(seen, axis=1)[..., None]
        targets = _ahead(anomalies, leads, np.nan)
        start = linear.fit(past, given, targets, weights, {} if donor is None else unnest("linear", donor))

        errors = np.where(weights > 0, targets - linear.predict(start, past, given), np.nan)
        scale = shapes.error_spread(errors, weights)
        windows = sliding_window_view(padded.channels(), self.window, axis=1).swapaxes(2, 3)
        params = nest("normals", normals) | nest("linear", start) | {"variables": variables, "scale": scale}
        return params, _Record(windows, errors / scale[:, None], weights)

    def _shape(self, channels: int, leads: int) -> Architecture:
        """Outputs are each lead's shift, then its log stretch. Least squares fits only shifts."""
        return self.architecture(
            channels, _LEAST_SQUARES_LEADS if self.trainer in LEAST_SQUARES else 2 * leads
        )

    def _train(
        self, record: _Record, rng: np.random.Generator, donor: Params | None
    ) -> dict[str, np.ndarray]:
        """The weights [seed, weight] of the networks that did not diverge, and the epochs they are from."""
        from stationcast.models.nets import network
        from stationcast.models.nets.programs import Examples
        from stationcast.models.nets.training import Trained, train

        shape = self._shape(record.windows.shape[-1], record.errors.shape[-1])
        leads, size = np.arange(min(record.errors.shape[-1], shape.outputs)), network.size(shape)
        origins, rows = np.nonzero(record.weights[..., 0].T > 0)
        tail = origins[int(len(origins) * (1 - self.validation)) :].min(initial=record.errors.shape[1])

        def examples(chosen: np.ndarray, most: int, end: float, rng: np.random.Generator) -> Examples:
            """At most `most` of the chosen cases, without their targets from origin `end` on."""
            cases = rng.permutation(np.flatnonzero(chosen))[:most]
            at = rows[cases], origins[cases]
            # Near leads hold most of the signal.
            weights = record.weights[at][:, leads] * (origins[cases, None] + leads < end) / (1 + leads) ** 2
            targets = np.nan_to_num(record.errors[at][:, leads]).clip(-2 * LIMIT, 2 * LIMIT)
            return Examples(*(array.astype(np.float32) for array in (record.windows[at], targets, weights)))

        validation = examples(origins >= tail, self.max_windows // 2, np.inf, rng)
        most = min(self.max_windows, _LEAST_SQUARES_WINDOWS if self.trainer in LEAST_SQUARES else np.inf)
        saved = donor["weights"] if donor is not None and donor["weights"].shape[1] == size else np.empty(0)

        def one(job: tuple[int, np.random.Generator]) -> Trained:
            seed, rng = job
            weights = saved[seed % len(saved)] if len(saved) else network.initial(shape, rng, silent=True)
            if np.count_nonzero(origins < tail) < _LEAST_WINDOWS:
                return Trained(weights, np.empty((0, 2)), 0, diverged=False)
            return train(
                self, shape, weights, examples(origins < tail, int(most), tail, rng), validation, rng
            )

        jobs = list(enumerate(rng.spawn(self.seeds)))
        sound = [trained for trained in pmap(one, jobs, threads=True) if not trained.diverged]
        return {
            "weights": np.array([trained.weights for trained in sound], np.float32).reshape(-1, size),
            "epochs": np.array([trained.epoch for trained in sound], int),
        }

    def _run(self, params: Params, windows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The seeds' mean shift and stretch, each [window, lead], in units of the linear start's error."""
        from stationcast.models.nets.programs import predict

        leads = params["scale"].shape[1]
        shape = self._shape(windows.shape[-1], leads)
        outputs = np.zeros((len(windows), 2 * leads))
        for weights in params["weights"]:
            outputs[:, : shape.outputs] += predict(shape, weights, windows) / len(params["weights"])
        return outputs[:, :leads], np.exp(outputs[:, leads:].clip(-4, 4))

    def _calibrate(self, params: Params, past: History, record: _Record) -> dict[str, np.ndarray]:
        """The spread of what the networks leave unexplained, and its shape at the first and last lead."""
        least = -(-record.weights[..., 0].size // (12 * self.max_windows))
        stride = next(step for step in count(least) if gcd(step, 12) == 1)  # so that it visits every month
        windows, errors, weights = (array[:, ::stride] for array in record)
        shift, stretch = np.stack([self._run(params, one) for one in windows], axis=1)
        errors = (errors - shift) / stretch
        spread = shapes.error_spread(errors, weights)
        found = np.empty((2, len(past), 12, MEMBERS), np.float32)
        for rows in inputs.rows_by_variable(past).values():
            for end, lead in enumerate((1, errors.shape[-1])):
                found[end, rows] = shapes.error_quantiles(
                    errors[rows, :, lead - 1] / spread[rows, lead - 1, None],
                    calendar.months(past.periods[::stride] + lead, past.freq),
                    max(linear.run_length(past.freq, lead) / stride, 1),
                )
        return {"spread": _WIDEN * params["scale"] * spread, "shapes": found}


def _ahead(values: np.ndarray, leads: int, beyond: float) -> np.ndarray:
    """A view [series, origin, lead] of what follows each origin."""
    padded = np.pad(values[:, 1:], [(0, 0), (0, leads)], constant_values=beyond)
    return sliding_window_view(padded, leads, axis=1)


def _recent(past: History) -> History:
    """The part that the networks look at. An empty history becomes one period of gaps."""
    if not len(past.periods):
        gaps = np.full((len(past), 1), np.nan)
        return replace(past, start=past.origin, values=gaps, predictors=None, guidance=None)
    length = min(round(_YEARS[past.freq] * PER_YEAR[past.freq]), _MOST_VALUES // len(past))
    first = max(len(past.periods) - length, 0)
    return replace(
        past,
        start=past.start + first,
        values=past.values[:, first:],
        predictors=None if past.predictors is None else past.predictors[:, first:],
        guidance=None if past.guidance is None else past.guidance[:, :, first:],
    )
