"""Residual correction: forecast a model's next errors from its last ones."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from stationcast.core.climatology import mean_of
from stationcast.core.forecast import Forecast
from stationcast.core.model import Params, nest, unnest
from stationcast.core.panel import History
from stationcast.models.common.checks import within
from stationcast.models.wrappers.wrapper import Wrapper, adjusted, centre_and_spread, pooled, trial_origins

# A prior of 0 with a standard deviation of 0.15 on each coefficient, as a ridge.
_RIDGE = 1 / 0.15**2
_LARGEST_ERROR = 4


@dataclass(frozen=True)
class Residual(Wrapper):
    """The base forecast plus a regression on its last one-step error and the mean of the last `memory`.

    The regression is learnt for each variable and lead from hindcasts at the last `trials` origins, by a fit
    of the base model that has not seen them. Errors are in units of the base model's own spread.
    """

    memory: int = 6
    trials: int = 120
    leads: int | None = None

    def __post_init__(self) -> None:
        within(self, 1, 120, "memory")
        within(self, 12, 5000, "trials")

    def fit(self, past: History) -> Params:
        leads = self.leads or 1
        origins = trial_origins(past, self.trials)
        # Per series and lead: the products of the two features, the error that followed, and 1.
        sums = np.zeros((len(past), leads, 4, 4))
        if len(origins):
            errors = self._errors(self.base.fit(past.cut(int(origins[0]))), past, origins, leads)
            for trial in range(1, len(origins)):
                features = _features(errors[:, max(trial - self.memory, 0) : trial, 0])[:, None]
                error = errors[:, trial, :, None]
                terms = np.concatenate([features.repeat(leads, axis=1), error, np.ones_like(error)], axis=-1)
                terms = np.where(np.isnan(error), 0, terms)
                sums += terms[..., :, None] * terms[..., None, :]
        # Successive errors at lead h overlap, so only one in h is a new case.
        sums = pooled(past, sums) / np.arange(1, leads + 1)[:, None, None]
        gram, products, squares = sums[..., :2, :2], sums[..., :2, 2:3], sums[..., 2:3, 2:3] + 1e-9
        variance = squares / np.maximum(sums[..., 3:, 3:], 1)
        weights = np.linalg.solve(gram + _RIDGE * variance * np.eye(2), products)
        left = squares - 2 * weights.mT @ products + weights.mT @ gram @ weights
        learnt = {"weights": weights[..., 0], "stretch": np.sqrt((left / squares)[..., 0, 0].clip(0.01, 1))}
        return {**learnt, **nest("base", self.base.fit(past))}

    def refit(self, params: Params, past: History) -> Params:
        """A new fit of the base model, with the regression that was learnt before."""
        base = self._fit_base(past, unnest("base", params))
        return {"weights": params["weights"], "stretch": params["stretch"], **nest("base", base)}

    def forecast(self, params: Params, past: History, horizon: int) -> Forecast:
        base = unnest("base", params)
        found = self.base.forecast(base, past, horizon)
        features = _features(self._errors(base, past, trial_origins(past, self.memory), 1)[..., 0])
        # Nothing is known of the errors at later leads than were learnt.
        later = (0, max(horizon - params["stretch"].shape[1], 0))
        weights = np.pad(params["weights"], ((0, 0), later, (0, 0)), constant_values=np.nan)[:, :horizon]
        stretch = np.pad(params["stretch"], ((0, 0), later))[:, :horizon]
        shift = np.einsum("slf,sf->sl", weights, features) * centre_and_spread(found, past)[1]
        return adjusted(found, shift, np.where(features[:, :1] == 0, 1, stretch))

    def summary(self, params: Params) -> list[dict[str, Any]]:
        records = self._base_summary(unnest("base", params), len(params["weights"]))
        return [
            record | {"last_error_weight": last, "mean_error_weight": mean}
            for record, (last, mean) in zip(records, params["weights"][:, 0].tolist(), strict=True)
        ]

    def _errors(self, base: Params, past: History, origins: np.ndarray, leads: int) -> np.ndarray:
        """The base model's errors [series, origin, lead]; NaN where the outcome is not known."""
        errors = np.empty((len(past), len(origins), leads))
        for position, origin in enumerate(origins.tolist()):
            then = past.cut(origin)
            centre, spread = centre_and_spread(self.base.forecast(base, then, leads), then)
            errors[:, position] = (past.at(then.targets(leads)) - centre) / spread
        return errors.clip(-_LARGEST_ERROR, _LARGEST_ERROR)


def _features(errors: np.ndarray) -> np.ndarray:
    """The last and the mean [series, 2] of one-step errors [series, origin]; 0 where there is none."""
    return np.nan_to_num(np.column_stack([mean_of(errors[:, -1:]), mean_of(errors)]))
