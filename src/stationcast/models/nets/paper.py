"""The papers' way to train: a network for each series, on min-max scaled values, by squared error."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from stationcast.core import calendar
from stationcast.core.forecast import LEVELS, MEMBERS, OK, Forecast, sample_quantiles
from stationcast.core.model import Params, seed_of
from stationcast.core.panel import History
from stationcast.core.parallel import pmap
from stationcast.models.common.checks import within
from stationcast.models.nets.settings import Architecture, Settings

_LEAST_WINDOWS = 12
_ERROR_ORIGINS = 192


@dataclass(frozen=True)
class PaperNetwork(Settings):
    """Maps `window` values to the next `outputs`, and reaches later leads by feeding those back.

    A gap in a window is filled with the training part's mean for its calendar month, and a missing target is
    not trained on. The members are the network's value plus its errors at that lead on the validation part.
    """

    outputs: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        within(self, 1, 1024, "outputs")

    @property
    def shape(self) -> Architecture:
        return self.architecture(1, self.outputs)

    def fit(self, past: History) -> Params:
        return self.fit_parts(past, *self.split(past))

    def adapt(self, params: Params, past: History) -> Params:
        """Train on from the first saved network of each series' variable."""
        sound = np.flatnonzero(params["status"] == OK)[::-1]
        donors = {str(params["variables"][row]): params["weights"][row] for row in sound}
        return self.fit_parts(past, *self.split(past), donors)

    def fit_parts(
        self,
        past: History,
        training: np.ndarray,
        validation: np.ndarray,
        donors: dict[str, np.ndarray] | None = None,
    ) -> Params:
        """Fit on chosen targets. The two masks are [time] or [series, time], and need not be contiguous.

        Scaling and gap filling come from the training part alone. The result's `losses` [series, epoch, 2]
        are the training and validation curves on the scaled values, NaN after the last epoch. The second
        needs `patience` or `validation_curve`.
        """
        masks = [np.broadcast_to(mask, past.values.shape) for mask in (training, validation)]

        def fit_row(row: int) -> dict[str, Any]:
            donor = (donors or {}).get(past.variables[row])
            return self._fit_series(past.take([row]), masks[0][row], masks[1][row], donor)

        fits = list(pmap(fit_row, range(len(past)), threads=True))
        losses = np.full((len(fits), max(len(fit["losses"]) for fit in fits), 2), np.nan, np.float32)
        for row, fit in enumerate(fits):
            curves = fit.pop("losses")
            losses[row, : len(curves)] = curves
        stacked = {name: np.array([fit[name] for fit in fits]) for name in fits[0]}
        return {**stacked, "losses": losses, "variables": np.array(past.variables)}

    def hindcast(self, params: Params, past: History, leads: int = 1) -> np.ndarray:
        """The network's values [series, time, lead]: [:, t, k] is for period t + k, from the window before t.

        The first `window` periods are NaN, as are the series whose status is not 'ok'.
        """
        found = np.full((*past.values.shape, leads), np.nan)
        for row in np.flatnonzero(params["status"] == OK).tolist() if found.shape[1] > self.window else ():
            fit = {name: array[row] for name, array in params.items()}
            windows = sliding_window_view(_scaled(fit, past.take([row]), past.periods[:-1]), self.window)
            found[row, self.window :] = self._roll(fit, windows, leads)
        return found

    def forecast(self, params: Params, past: History, horizon: int) -> Forecast:
        members = np.full((len(past), horizon, MEMBERS), np.nan)
        status = params["status"].tolist()
        recent = past.origin + np.arange(1 - self.window, 1)
        for row in np.flatnonzero(params["status"] == OK).tolist():
            fit = {name: array[row] for name, array in params.items()}
            centre = self._roll(fit, _scaled(fit, past.take([row]), recent)[None], horizon)[0]
            if np.isfinite(centre).all():
                members[row] = centre[:, None] + fit["errors"].take(range(horizon), axis=0, mode="clip")
            else:
                status[row] = "the network diverged"
        return Forecast(members, tuple(status))

    def summary(self, params: Params) -> list[dict]:
        run = (~np.isnan(params["losses"][..., 0])).sum(axis=1)
        return [
            {"weights": params["weights"].shape[1], "epochs": int(epochs), "kept_epoch": int(kept)}
            for epochs, kept in zip(run, params["epoch"], strict=True)
        ]

    def split(self, past: History, known: np.ndarray | bool = True) -> tuple[np.ndarray, np.ndarray]:
        """Masks of the `known` periods to train on, and of the last `validation` share of their values."""
        count = np.cumsum(known & ~np.isnan(past.values), axis=1)
        tail = count > count[:, -1:] * (1 - self.validation)
        return known & ~tail, known & tail

    def _fit_series(
        self, series: History, training: np.ndarray, validation: np.ndarray, donor: np.ndarray | None
    ) -> dict[str, Any]:
        from stationcast.models.nets import network
        from stationcast.models.nets.programs import Examples
        from stationcast.models.nets.training import train

        values, leads = series.values[0], self.lead_count(series.freq)
        fit: dict[str, Any] = {
            "weights": np.zeros(network.size(self.shape), np.float32),
            "low": 0.0,
            "span": 1.0,
            "fill": np.zeros(12),
            "errors": np.zeros((leads, MEMBERS)),
            "losses": np.empty((0, 2)),
            "epoch": 0,
        }
        parts = [self._origins(values, mask) for mask in (training, validation)]
        if len(parts[0]) < _LEAST_WINDOWS:
            return fit | {"status": f"too short: needs {_LEAST_WINDOWS} training windows of {self.window}"}

        known = training & ~np.isnan(values)
        months, seen = calendar.months(series.periods[known], series.freq), values[known]
        counts = np.bincount(months, minlength=12)
        fit["fill"] = np.where(counts, np.bincount(months, seen, 12) / counts.clip(1), seen.mean())
        fit["low"], fit["span"] = seen.min(), np.ptp(seen) or 1.0
        windows = sliding_window_view(_scaled(fit, series, series.periods), self.window)

        def ahead(origins: np.ndarray, count: int) -> np.ndarray:
            return series.at(series.start + origins[:, None] + np.arange(1, count + 1))[0]

        def examples(origins: np.ndarray) -> Examples:
            targets = (ahead(origins, self.outputs) - fit["low"]) / fit["span"]
            arrays = windows[origins + 1 - self.window, :, None], np.nan_to_num(targets), ~np.isnan(targets)
            return Examples(*(array.astype(np.float32) for array in arrays))

        rng = np.random.default_rng(seed_of(self.seed, *series.keys[0]))
        weights = network.initial(self.shape, rng) if donor is None else donor
        trained = train(self, self.shape, weights, examples(parts[0]), examples(parts[1]), rng)
        fit |= {"weights": trained.weights, "losses": trained.losses, "epoch": trained.epoch}
        if trained.diverged:
            return fit | {"status": "training diverged"}

        # Errors that the network was not fitted to, made up with training ones only if there are too few.
        origins = np.concatenate(parts)[-max(len(parts[1]), leads + 2 * _LEAST_WINDOWS) :]
        origins = origins[:: -(-len(origins) // _ERROR_ORIGINS)]
        errors = ahead(origins, leads) - self._roll(fit, windows[origins + 1 - self.window], leads)
        quantiles = sample_quantiles(errors.T, LEVELS)
        measured = np.isfinite(quantiles).all(axis=1)
        if not measured[0]:
            return fit | {"status": "training diverged"}
        quantiles = quantiles[np.maximum.accumulate(measured * np.arange(leads))]
        return fit | {"errors": quantiles - quantiles.mean(axis=1, keepdims=True), "status": OK}

    def _origins(self, values: np.ndarray, part: np.ndarray) -> np.ndarray:
        """Columns with a known next value, all targets in `part`, and at least half a window seen."""
        origins = np.arange(self.window - 1, len(values) - self.outputs)
        seen, inside = (np.concatenate([[0], np.cumsum(flags)]) for flags in (~np.isnan(values), part))
        return origins[
            ~np.isnan(values[origins + 1])
            & (inside[origins + 1 + self.outputs] - inside[origins + 1] == self.outputs)
            & (2 * (seen[origins + 1] - seen[origins + 1 - self.window]) >= self.window)
        ]

    def _roll(self, fit: dict[str, Any], windows: np.ndarray, leads: int) -> np.ndarray:
        """Values [window, lead] in the variable's units, from scaled windows [window, time]."""
        from stationcast.models.nets.programs import predict

        steps = [windows]
        for _ in range(-(-leads // self.outputs)):
            steps.append(predict(self.shape, fit["weights"], windows[..., None]))
            windows = np.concatenate([windows, steps[-1]], axis=1)[:, -self.window :]
        return fit["low"] + fit["span"] * np.concatenate(steps[1:], axis=1, dtype=float)[:, :leads]


def _scaled(fit: dict[str, Any], series: History, periods: np.ndarray) -> np.ndarray:
    values = series.at(periods)[0]
    filled = np.where(np.isnan(values), fit["fill"][calendar.months(periods, series.freq)], values)
    return (filled - fit["low"]) / fit["span"]
