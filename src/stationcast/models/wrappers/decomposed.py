"""Decompose, forecast each component, and add up.

Decomposing a whole record once, as many papers do, lets later values into earlier components. Here it is done
again at each origin. The components are then least certain at the very end, where a forecast leans on them,
so their sum gets only the weight that it has earned in trials on the record's own past.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from stationcast.core.errors import InputError
from stationcast.core.forecast import Forecast
from stationcast.core.model import Params, nest, seed_of, unnest
from stationcast.core.panel import History
from stationcast.core.parallel import pmap
from stationcast.models.common.anomalies import Anomalies
from stationcast.models.common.checks import within
from stationcast.models.common.filling import filled, observed_span
from stationcast.models.wrappers.wrapper import Wrapper, adjusted, centre_and_spread, pooled, trial_origins

_SPAN = {"monthly": 240, "daily": 1096}
_FEWEST_VALUES = 24
# Errors and shifts, in spreads of the base model, count for no more than this.
_LARGEST = 4
_WEIGHTS = np.linspace(0, 1, 101)
# Components seldom help, so the weight has an exponential prior with this mean.
_EXPECTED_WEIGHT = 0.1


@dataclass(frozen=True)
class Decomposed(Wrapper, ABC):
    """The base model's forecast, moved towards the sum of its forecasts of components.

    The standardised anomalies of the last `span` periods (240 months or 1,096 days) are split into the
    `modes` fastest components and the rest. `weight` is the share of their sum in the forecast's centre. By
    default it is learnt for each variable and lead from the last `trials` origins; 1 is the papers' method.
    """

    modes: int = 3
    span: int | None = None
    weight: float | None = None
    trials: int = 24
    leads: int | None = None

    slow: ClassVar[bool] = True
    """Whether one decomposition is worth sending to a worker process."""

    def __post_init__(self) -> None:
        within(self, 1, 6, "modes")
        within(self, 6, 1000, "trials")
        within(self, 48, 20_000, "span")
        within(self, 0.0, 1, "weight")

    @abstractmethod
    def fastest(self, values: np.ndarray, seed: int) -> np.ndarray:
        """At most `modes` components [mode, time] of a series without gaps, the fastest first."""

    def fit(self, past: History) -> Params:
        return {**self._fit_parts(past, None), **self._learn_weights(past)}

    def refit(self, params: Params, past: History) -> Params:
        """New fits of the base model, with the weights that were learnt before."""
        return {**self._fit_parts(past, params), "weight": params["weight"], "stretch": params["stretch"]}

    def forecast(self, params: Params, past: History, horizon: int) -> Forecast:
        whole, difference = self._compare(params, past, horizon)
        leads = np.minimum(np.arange(horizon), params["weight"].shape[1] - 1)
        shift = params["weight"][:, leads] * difference * centre_and_spread(whole, past)[1]
        found = adjusted(whole, shift, params["stretch"][:, leads])
        left_out = np.isnan(difference).all(axis=1) & np.isfinite(found.members).all(axis=(1, 2))
        status = np.where(left_out, "not decomposed: the base model alone", found.status)
        return Forecast(found.members, tuple(status.tolist()))

    def summary(self, params: Params) -> list[dict[str, Any]]:
        records = self._base_summary(unnest("whole", params), len(params["weight"]))
        weights = params["weight"][:, 0].tolist()
        return [
            record | {"components_weight": weight} for record, weight in zip(records, weights, strict=True)
        ]

    def components(self, cycle: Params, past: History) -> list[History]:
        """Histories that add up to the recent standardised anomalies, with the same gaps."""
        span = min(self.span or _SPAN[past.freq], past.values.shape[1])
        recent = slice(past.values.shape[1] - span, None)
        anomalies = Anomalies().standardise(cycle, past)[:, recent]
        jobs = [(row, (*key, past.origin)) for row, key in zip(anomalies, past.keys, strict=True)]
        parts = np.array(list(pmap(self._split, jobs) if self.slow else map(self._split, jobs)))
        return [
            replace(
                past,
                # Under another name, a component of rain is not held to rain's bounds or treated as skewed.
                variables=tuple(f"{variable} component {number + 1}" for variable in past.variables),
                start=past.origin - span + 1,
                values=parts[:, number].copy(),
                predictors=None if past.predictors is None else past.predictors[:, recent],
                guidance=None,
            )
            for number in range(self.modes + 1)
        ]

    def _split(self, job: tuple[np.ndarray, tuple[object, ...]]) -> np.ndarray:
        values, identity = job
        parts = np.full((self.modes + 1, len(values)), np.nan)
        if np.count_nonzero(~np.isnan(values)) < _FEWEST_VALUES or np.nanstd(values) < 1e-6:
            return parts
        span = observed_span(values)
        whole = filled(values[span])
        try:
            with np.errstate(all="ignore"):
                fastest = self.fastest(whole, seed_of(*identity))
        except (ValueError, IndexError, np.linalg.LinAlgError):  # too few extrema to lay a spline through
            return parts
        parts[:, span] = 0
        parts[: len(fastest), span] = fastest
        parts[-1, span] = whole - fastest.sum(axis=0)
        return np.where(np.isnan(values), np.nan, parts)

    def _fit_parts(self, past: History, earlier: Params | None) -> Params:
        cycle = Anomalies().fit(past)
        params = nest("cycle", cycle)
        parts = {"whole": past} | {
            f"component{n}": part for n, part in enumerate(self.components(cycle, past))
        }
        for name, part in parts.items():
            params |= nest(name, self._fit_base(part, None if earlier is None else unnest(name, earlier)))
        return params

    def _compare(self, params: Params, past: History, horizon: int) -> tuple[Forecast, np.ndarray]:
        """The base model's forecast, and the components' sum less its mean, in its spreads [series, lead]."""
        cycle = unnest("cycle", params)
        total = np.zeros((len(past), horizon))
        for number, part in enumerate(self.components(cycle, past)):
            found = self.base.forecast(unnest(f"component{number}", params), part, horizon)
            # A series with few turns has fewer modes than were asked for, and the others are all zeros.
            empty = (np.nan_to_num(part.values) == 0).all(axis=1) & ~np.isnan(part.values).all(axis=1)
            total += np.where(empty[:, None], 0, np.mean(found.members, axis=-1))
        whole = self.base.forecast(unnest("whole", params), past, horizon)
        centre, spread = centre_and_spread(whole, past)
        summed = Anomalies().restore(cycle, past, total[..., None])[..., 0]
        return whole, ((summed - centre) / spread).clip(-_LARGEST, _LARGEST)

    def _learn_weights(self, past: History) -> Params:
        """The posterior mean of the weight, and the ratio of errors that goes with it."""
        leads = self.leads or 1
        origins = trial_origins(past, self.trials)
        # Per series and lead: the sums of error², error x difference and difference², and the cases.
        sums = np.zeros((len(past), leads, 4))
        trained = self._fit_parts(past.cut(int(origins[0])), None) if len(origins) else {}
        for origin in origins.tolist():
            then = past.cut(origin)
            whole, difference = self._compare(trained, then, leads)
            centre, spread = centre_and_spread(whole, then)
            error = ((past.at(then.targets(leads)) - centre) / spread).clip(-_LARGEST, _LARGEST)
            terms = np.stack([error**2, error * difference, difference**2, np.ones_like(error)], axis=-1)
            sums += np.where(np.isnan(error + difference)[..., None], 0, terms)
        errors, products, differences, cases = np.moveaxis(pooled(past, sums)[..., None], 2, 0)

        def squares(weight: np.ndarray) -> np.ndarray:
            return np.maximum(errors - 2 * weight * products + weight**2 * differences, 0) + 1e-9

        # Successive errors at lead h overlap, so only one in h is a new case.
        evidence = -cases / np.arange(1, leads + 1)[:, None] / 2 * np.log(squares(_WEIGHTS))
        evidence -= _WEIGHTS / _EXPECTED_WEIGHT
        posterior = np.exp(evidence - evidence.max(axis=-1, keepdims=True))
        weight = (posterior @ _WEIGHTS / posterior.sum(axis=-1))[..., None] * (cases > 0)
        if self.weight is not None:
            weight = np.full_like(weight, self.weight)
        stretch = np.sqrt(squares(weight) / squares(np.zeros_like(weight)))
        return {"weight": weight[..., 0], "stretch": stretch[..., 0]}


@dataclass(frozen=True)
class Wavelet(Decomposed):
    """Components are the details of an undecimated wavelet transform, of a `family` that PyWavelets names."""

    family: str = "db4"

    slow: ClassVar[bool] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        import pywt

        if self.family not in pywt.wavelist(kind="discrete") or not pywt.Wavelet(self.family).orthogonal:
            raise InputError(
                f"family is {self.family!r}. Give an orthogonal wavelet, such as haar, db4 or sym8."
            )

    def fastest(self, values: np.ndarray, seed: int) -> np.ndarray:
        import pywt

        # The transform is circular. Mirrored ends keep the record's start from following its end.
        margin = pywt.Wavelet(self.family).dec_len * 2**self.modes
        mirrored = np.pad(values, (margin, margin + -len(values) % 2**self.modes), mode="symmetric")
        details = pywt.mra(mirrored, self.family, self.modes, transform="swt")[:0:-1]
        return np.array(details)[:, margin : margin + len(values)]


@dataclass(frozen=True)
class Emd(Decomposed):
    """Components are the intrinsic modes of Huang et al. (1998)."""

    def fastest(self, values: np.ndarray, seed: int) -> np.ndarray:
        from pysdkit import EMD

        found = EMD(max_imfs=self.modes).fit_transform(values)[:-1][: self.modes]
        return np.pad(found, ((0, self.modes - len(found)), (0, 0)))


@dataclass(frozen=True)
class Ceemd(Emd):
    """The mean of the modes with `pairs` of opposite white noise added (Yeh et al., 2010).

    `noise` is its standard deviation as a share of the series'.
    """

    pairs: int = 10
    noise: float = 0.2
    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        within(self, 1, 500, "pairs")
        within(self, 1e-9, 2, "noise")

    def fastest(self, values: np.ndarray, seed: int) -> np.ndarray:
        random = np.random.default_rng([self.seed, seed])
        noises = random.normal(0, self.noise * values.std(), (self.pairs, len(values)))
        sift = super().fastest
        return np.mean([sift(values + sign * noise, seed) for noise in noises for sign in (1, -1)], axis=0)


@dataclass(frozen=True)
class TvfEmd(Decomposed):
    """Components are the modes that a time-varying B-spline filter sifts out (Li, Li and Mo, 2017)."""

    def fastest(self, values: np.ndarray, seed: int) -> np.ndarray:
        from pysdkit import TVF_EMD

        return TVF_EMD(max_imf=self.modes + 1).fit_transform(values)[:-1]
