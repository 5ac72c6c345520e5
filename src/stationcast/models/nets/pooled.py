"""The default way to train: one network for all series, on standardised anomalies, giving a distribution."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from stationcast.core import calendar
from stationcast.core.calendar import PER_YEAR, Freq
from stationcast.core.climatology import mean_of
from stationcast.core.errors import InputError, require
from stationcast.core.forecast import MEMBERS, OK, Forecast
from stationcast.core.model import Params, nest, seed_of, unnest
from stationcast.core.panel import History
from stationcast.core.parallel import pmap
from stationcast.models.anomalies import Anomalies
from stationcast.models.nets import inputs, linear, outside
from stationcast.models.nets.inputs import LIMIT
from stationcast.models.nets.settings import LEAST_SQUARES, Architecture, Settings
from stationcast.models.nets.shapes import error_quantiles

_YEARS: dict[Freq, int] = {"monthly": 100, "daily": 20}
"""How far back a fit looks."""
_LEAST_WINDOWS = 60
_LEAST_SQUARES_VALUES = 1200
_WIDEN = 1.02
"""Errors inside the record are smaller than new ones, since the normals were fitted to them too."""


@dataclass(frozen=True)
class PooledNetwork(Settings):
    """Adds to a linear forecast of every lead's anomaly, and scales its spread, to lower the CRPS.

    The network starts by changing nothing and keeps only epochs that help on the validation tail, so it cannot
    fall far behind the linear forecast. `seeds` networks are averaged. Gaps are flagged in a window and have no
    weight as targets. Leads past `leads` repeat the last one's anomaly.
    """

    units: int = 16
    epochs: int = 40
    batch_size: int = 64
    learning_rate: float = 0.003
    l2: float = 1e-4
    validation: float = 0.2
    patience: int | None = 5
    seeds: int = 3
    cross_variables: bool = True
    max_windows: int = 16_000

    def __post_init__(self) -> None:
        super().__post_init__()
        self._within(1, 100, "seeds")
        self._within(_LEAST_WINDOWS, 1_000_000, "max_windows")
        if self.output_activation != "linear":
            raise InputError(
                "Anomalies have either sign, so output_activation must be 'linear' for this model."
            )

    def fit(self, past: History) -> Params:
        return self._fit(past, None)

    def adapt(self, params: Params, past: History) -> Params:
        """Train on from the saved networks, with the saved linear forecast as the prior of the new one."""
        return self._fit(past, params)

    def forecast(self, params: Params, past: History, horizon: int) -> Forecast:
        require("nets", "A neural network")
        if not len(params["weights"]):
            return Forecast(
                np.full((len(past), horizon, MEMBERS), np.nan), ("training diverged",) * len(past)
            )
        normals = unnest("normals", params)
        past = _recent(past)
        anomalies = Anomalies().standardise(normals, past)
        given = inputs.gather(past, anomalies, params["variables"], self.window, cross=self.cross_variables)
        start = _linear_forecast(params, past, inputs.Inputs(*(part[:, -1:] for part in given)))[:, 0]
        shift, spread = self._run(params, given.channels())

        trained = np.minimum(np.arange(horizon), start.shape[1] - 1)
        centre, spread = (
            (start + shift * params["scale"])[:, trained],
            (spread * params["spread"])[:, trained],
        )
        near, far = params["errors"][:, :, calendar.months(past.targets(horizon), past.freq)]
        shape = far + (near - far) / (1 + trained[:, None])
        members = Anomalies().restore(normals, past, centre[..., None] + spread[..., None] * shape)
        remark = OK if len(params["weights"]) == self.seeds else "training diverged for some seeds"
        return Forecast(members, (remark,) * len(past))

    def summary(self, params: Params) -> list[dict]:
        record = {"weights": params["weights"].shape[1], "kept_epochs": ",".join(map(str, params["epochs"]))}
        return [record | {"outside_terms": int(row[0, 1:].astype(bool).sum())} for row in params["outside"]]

    def _fit(self, past: History, donor: Params | None) -> Params:
        require("nets", "A neural network")
        normals = Anomalies().fit(past)
        past = _recent(past)
        if not len(past.periods):
            raise InputError("There is nothing to fit before this origin.")
        length, leads = len(past.periods), self.lead_count(past.freq)
        params: dict[str, Any] = nest("normals", normals) | nest("sources", outside.fit(past, leads))
        params["variables"] = inputs.main_variables(past) if donor is None else donor["variables"]

        anomalies = Anomalies().standardise(normals, past)
        padded = inputs.gather(
            past, anomalies, params["variables"], length + self.window - 1, cross=self.cross_variables
        )
        given = inputs.Inputs(*(part[:, self.window - 1 :] for part in padded))
        # A score in the variable's units counts a month by its spread, so a dry season's anomalies count little.
        spread = Anomalies().expected(normals, past, past.periods)[1]
        importance = np.nan_to_num(spread / mean_of(spread)[:, None]) * ~np.isnan(anomalies)
        started = (np.cumsum(~np.isnan(anomalies), axis=1) > 0) & (np.arange(length) >= 0)
        targets, weights = _ahead(anomalies, leads, np.nan), _ahead(importance, leads, 0) * started[..., None]
        params |= _fit_linear(params, past, given, np.nan_to_num(targets).clip(-LIMIT, LIMIT), weights, donor)

        errors = np.where(weights > 0, targets - _linear_forecast(params, past, given), np.nan)
        params["scale"] = _size(errors, weights)
        errors /= params["scale"][:, None]
        windows = sliding_window_view(padded.channels(), self.window, axis=1).swapaxes(2, 3)
        rng = np.random.default_rng(seed_of(self.seed, past.keys[0], past.origin))
        params |= self._train(windows, errors, weights, rng, donor)
        if len(params["weights"]):
            params |= self._calibrate(params, past, windows, errors, weights)
        return params

    def _shape(self, channels: int, leads: int) -> Architecture:
        """Least squares fits only the centre."""
        return self.architecture(channels, leads if self.trainer in LEAST_SQUARES else 2 * leads)

    def _train(
        self,
        windows: np.ndarray,
        errors: np.ndarray,
        weights: np.ndarray,
        rng: np.random.Generator,
        donor: Params | None,
    ) -> dict[str, np.ndarray]:
        """The seeds that did not diverge, from windows [series, origin, time, channel] and errors by lead."""
        from stationcast.models.nets import network
        from stationcast.models.nets.programs import Examples
        from stationcast.models.nets.training import Trained, train

        leads = errors.shape[-1]
        shape = self._shape(windows.shape[-1], leads)
        # Near leads hold most of the signal. Cases run in order of time, so that the tail is the latest.
        emphasis = 1 / np.arange(1, leads + 1)
        origins, rows = np.nonzero(weights[..., 0].T > 0)
        split = int(len(rows) * (1 - self.validation))
        most = self.max_windows
        if self.trainer in LEAST_SQUARES:
            most = min(most, max(_LEAST_SQUARES_VALUES // leads, _LEAST_WINDOWS))

        def examples(cases: np.ndarray, count: int, rng: np.random.Generator) -> Examples:
            cases = cases if len(cases) <= count else rng.choice(cases, count, replace=False)
            at = rows[cases], origins[cases]
            counted = weights[at] * emphasis
            if cases.size and split < len(rows) and cases[0] < split:
                counted *= origins[cases, None] + np.arange(leads) < origins[split]
            arrays = windows[at], np.nan_to_num(errors[at]).clip(-2 * LIMIT, 2 * LIMIT), counted
            return Examples(*(array.astype(np.float32) for array in arrays))

        if split < len(rows):
            split = int(np.searchsorted(origins, origins[split]))
        validation = examples(np.arange(split, len(rows)), self.max_windows // 2, rng)
        starts = [] if donor is None or donor["weights"].shape[1] != network.size(shape) else donor["weights"]

        def one(job: tuple[int, np.random.Generator]) -> Trained:
            seed, rng = job
            first = starts[seed % len(starts)] if len(starts) else network.initial(shape, rng, silent=True)
            if split < _LEAST_WINDOWS:
                return Trained(first, np.empty((0, 2)), 0, diverged=False)
            return train(self, shape, first, examples(np.arange(split), most, rng), validation, rng)

        jobs = list(enumerate(rng.spawn(self.seeds)))
        sound = [fit for fit in pmap(one, jobs, threads=True) if not fit.diverged]
        return {
            "weights": np.array([fit.weights for fit in sound], np.float32).reshape(-1, network.size(shape)),
            "epochs": np.array([fit.epoch for fit in sound], int),
        }

    def _run(self, params: Params, windows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The seeds' mean shift and spread, each [window, lead], in units of the linear forecast's error."""
        from stationcast.models.nets.programs import predict

        leads = params["scale"].shape[1]
        shape = self._shape(windows.shape[-1], leads)
        outputs = np.mean(
            [predict(shape, weights, windows) for weights in params["weights"]], axis=0, dtype=float
        )
        shift = outputs[:, :leads]
        return shift, np.exp(outputs[:, leads:].clip(-4, 4)) if shape.outputs > leads else np.ones_like(shift)

    def _calibrate(
        self, params: Params, past: History, windows: np.ndarray, errors: np.ndarray, weights: np.ndarray
    ) -> dict[str, np.ndarray]:
        """The size of what the networks leave unexplained by lead, and its shape at the first and last lead."""
        leads = errors.shape[-1]
        # A stride that shares no factor with the year visits every season.
        stride = -(-weights[..., 0].size // (8 * self.max_windows))
        stride += next(extra for extra in range(12) if np.gcd(stride + extra, 12) == 1)
        errors, weights, periods = errors[:, ::stride].copy(), weights[:, ::stride], past.periods[::stride]
        for row in range(len(past)):
            shift, spread = self._run(params, windows[row, ::stride])
            errors[row] = (errors[row] - shift) / spread
        size = _size(errors, weights)
        shapes = np.empty((2, len(past), 12, MEMBERS), np.float32)
        for rows in _rows_by_variable(past).values():
            for end, lead in enumerate((1, leads)):
                shapes[end, rows] = error_quantiles(
                    errors[rows, :, lead - 1] / size[rows, lead - 1, None],
                    calendar.months(periods + lead, past.freq),
                    max(linear.run_length(past.freq, lead) / stride, 1),
                )
        return {"spread": _WIDEN * params["scale"] * size, "errors": shapes}


def _fit_linear(
    params: Params,
    past: History,
    given: inputs.Inputs,
    targets: np.ndarray,
    weights: np.ndarray,
    donor: Params | None,
) -> dict[str, np.ndarray]:
    """Coefficients [series, lead, column] of the regressors and of the outside series, and the shared ones."""
    regressors, leads = given.regressors(), targets.shape[-1]
    sources = outside.standardise(unnest("sources", params), past, len(past.periods))
    own = np.zeros((len(past), leads, regressors.shape[-1]))
    extra = np.zeros((len(past), leads, 1 + 3 * sum(map(len, sources))))
    shared = {}
    for variable, rows in _rows_by_variable(past).items():
        name, columns = f"shared/{variable}", regressors[rows]
        shared[name] = np.zeros(own.shape[1:])
        for lead in range(1, leads + 1):
            if donor is not None and lead <= len(donor.get(name, ())):
                mean = donor[name][lead - 1]
            else:
                mean = linear.prior(variable, own.shape[-1], lead)
            cases = linear.Cases(targets[rows, :, lead - 1], weights[rows, :, lead - 1])
            run = linear.run_length(past.freq, lead)
            shared[name][lead - 1], own[rows, lead - 1] = linear.regress(columns, cases, mean, run)
            if extra.shape[-1] > 1:
                so_far = linear.apply(columns, own[rows, lead - 1])
                terms = outside.columns((sources[0], sources[1][:, rows]), lead, given.season[rows], so_far)
                extra[rows, lead - 1] = linear.regress_outside(terms, cases.less(so_far), run)
    return {"linear": own, "outside": extra, **shared}


def _linear_forecast(params: Params, past: History, given: inputs.Inputs) -> np.ndarray:
    """Anomalies [series, origin, lead] from the last origins, as many as `given` has."""
    found = given.regressors() @ params["linear"].swapaxes(1, 2)
    if params["outside"].any():
        sources = outside.standardise(unnest("sources", params), past, found.shape[1])
        for lead in np.flatnonzero(params["outside"].any(axis=(0, 2))) + 1:
            terms = outside.columns(sources, lead, given.season, found[..., lead - 1])
            found[..., lead - 1] += linear.apply(terms, params["outside"][:, lead - 1])
    return found


def _size(errors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The errors' spread [series, lead], from their mean size so that an outlier counts little."""
    total = (weights * np.abs(np.nan_to_num(errors)).clip(0, 2 * LIMIT)).sum(axis=1) * np.sqrt(np.pi / 2)
    return (total + 3) / (weights.sum(axis=1) + 3)


def _ahead(values: np.ndarray, leads: int, beyond: float) -> np.ndarray:
    """A view [series, origin, lead] of what follows each origin."""
    return sliding_window_view(
        np.pad(values[:, 1:], [(0, 0), (0, leads)], constant_values=beyond), leads, axis=1
    )


def _rows_by_variable(past: History) -> dict[str, np.ndarray]:
    return {name: np.flatnonzero(np.array(past.variables) == name) for name in sorted(set(past.variables))}


def _recent(past: History) -> History:
    first = max(len(past.periods) - round(_YEARS[past.freq] * PER_YEAR[past.freq]), 0)
    return replace(
        past,
        start=past.start + first,
        values=past.values[:, first:],
        predictors=None if past.predictors is None else past.predictors[:, first:],
        guidance=None if past.guidance is None else past.guidance[:, :, first:],
    )
