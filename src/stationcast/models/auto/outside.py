"""What outside series and outside forecasts add to the regression. One that shows no worth gets no weight."""

from collections.abc import Iterator

import numpy as np

from stationcast.core import calendar
from stationcast.core.calendar import PER_YEAR
from stationcast.core.model import Params, nest, unnest
from stationcast.core.panel import History
from stationcast.models.auto import samples
from stationcast.models.auto.arrays import Sample, peers, total
from stationcast.models.auto.method import Signal, Training
from stationcast.models.common.cycles import fit_cycle, terms_of

# Evidence is a mean squared t statistic, which chance alone puts near 1. These were chosen on earlier years.
_CHANCE, _GAIN, _PEERS = 1.2, 0.35, 0.5
_LARGEST = 4


def fit(past: History, sample: Sample, training: Training, coefficients: np.ndarray) -> Params:
    """Weights for leads 1 to that of `coefficients` [series, feature, lead].

    Guidance comes first, lead by lead, and the predictors then get what it leaves.
    """
    x, z, _ = training
    leads = range(1, coefficients.shape[-1] + 1)
    later = np.stack([np.pad(sample.seen, ((0, 0), (0, lead)))[:, lead:] for lead in leads], axis=1)
    errors = np.stack([np.pad(z, ((0, 0), (0, lead)))[:, lead:] for lead in leads], axis=1)
    errors = (errors - coefficients.mT @ x) * later * sample.seen[:, None]
    params: dict[str, np.ndarray] = {}
    for name, values, some in _sources(past, sample.periods, len(leads)):
        cycle, residuals = fit_cycle(values, terms_of(sample.periods, past.origin, past.freq, 3))
        size = np.sqrt(np.nansum(residuals**2, axis=1) / np.maximum((~np.isnan(residuals)).sum(axis=1), 1))
        scaling = {
            "cycle": cycle,
            "size": size + 1e-6 * (np.abs(cycle[:, 0]) + 1e-9),
            "origin": np.array(past.origin),
        }
        columns = _columns(name, scaling, values, past, sample.periods)
        weights, added = _weigh(columns, sample, training, errors[:, some], 3 if name == "predictors" else 1)
        errors[:, some] -= added * later[:, some]
        params |= nest(name, scaling | weights)
    return params


def applied(params: Params, past: History, signal: Signal) -> Signal:
    """The signal at the origin with what the outside sources add."""
    now, mean, width = np.array([past.origin]), signal.mean.copy(), signal.width.copy()
    for name, values, some in _sources(past, now, mean.shape[-1]):
        if own := unnest(name, params):
            columns = _columns(name, own, values, past, now)
            new = np.nan_to_num(columns - own["known"].mT @ signal.features.mT).mT
            shift = (new @ own["weights"])[..., : mean[..., some].shape[-1]]
            leads = slice(some.start, some.start + shift.shape[-1])
            present = (~np.isnan(columns)).mean(axis=1, keepdims=True)
            mean[..., leads] += shift
            width[..., leads] *= np.sqrt(1 - present * own["explained"][:, None, : shift.shape[-1]])
    return signal._replace(mean=mean, width=width)


def _sources(past: History, periods: np.ndarray, horizon: int) -> Iterator[tuple[str, np.ndarray, slice]]:
    """Each source's name, its values [row, period] and the leads that it serves."""

    def at(values: np.ndarray) -> np.ndarray:
        return np.where(periods >= past.start, values[..., np.maximum(periods - past.start, 0)], np.nan)

    if past.guidance is not None:
        for lead in range(min(horizon, past.guidance.shape[-1])):
            values = at(past.guidance[..., lead]).swapaxes(0, 1)
            rain = samples.kinds(past.variables) == samples.RAIN
            values[rain] = np.sign(values[rain]) * np.sqrt(np.abs(values[rain]))
            yield f"guidance{lead + 1}", values.reshape(-1, len(periods)), slice(lead, lead + 1)
    if past.predictors is not None:
        yield "predictors", at(past.predictors), slice(0, horizon)


def _columns(
    name: str, scaling: Params, values: np.ndarray, past: History, periods: np.ndarray
) -> np.ndarray:
    """Standardised anomalies [series, column, period]. A predictor has three, to follow the season.

    Taking out each source's own past trend also cancels one that was taken out with hindsight, as AMO's was.
    """
    cycle = scaling["cycle"] @ terms_of(periods, int(scaling["origin"]), past.freq, 3).T
    z = ((values - cycle) / scaling["size"][:, None]).clip(-_LARGEST, _LARGEST)
    if name != "predictors":
        return z.reshape(len(past), -1, len(periods))
    waves = np.vstack([np.ones(len(periods)), calendar.harmonics(periods, past.freq, 1).T])
    return (z[:, None] * waves).reshape(1, -1, len(periods))


def _weigh(
    columns: np.ndarray, sample: Sample, training: Training, errors: np.ndarray, run: int
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """A ridge regression of errors [series, lead, time] on what is new in the columns, and its fitted values.

    Each `run` of columns has a prior variance from its evidence at this series and its peers: none up to
    chance.
    """
    x, _, inverse = training
    present = ~np.isnan(columns) * sample.seen[:, None]
    share = (total(present) + 1) / (total(sample.seen)[..., None] + 1)
    known = inverse @ (x @ (np.nan_to_num(columns) * present / share).mT) / sample.per_month
    new = np.nan_to_num(columns - known.mT @ x) * present
    gram, moments = new @ new.mT, new @ errors.mT
    count = total(sample.seen)[..., None] + 1
    # Neighbouring days share their errors, the more so the longer the lead.
    alike = (errors[..., 1:] * errors[..., :-1]).sum(axis=-1) / ((errors**2).sum(axis=-1) + 1e-9)
    variance = total(errors**2).mT / count + 1e-9
    repeats = ((1 + alike.clip(0)) / (1 - alike.clip(0, 0.95)))[:, None]
    power = np.diagonal(gram, axis1=1, axis2=2)[..., None] + PER_YEAR[sample.freq]
    evidence = moments**2 / (power * variance * repeats)
    evidence = evidence.reshape(len(x), -1, run, errors.shape[1]).mean(axis=2).repeat(run, axis=1)
    others = _PEERS * (total(sample.alike) > 0)[..., None]
    evidence = (1 - others) * evidence + others * peers(sample.alike, evidence)
    penalty = power / (_GAIN * (evidence - _CHANCE).clip(1e-9))
    ridge = gram[:, None] + penalty.mT[..., None] * np.eye(gram.shape[1])
    weights = np.linalg.solve(ridge, moments.mT[..., None])[..., 0].mT
    explained = (weights * moments).sum(axis=1) / (variance * count * share.max(axis=1, keepdims=True))[:, 0]
    return {"known": known, "weights": weights, "explained": explained.clip(0, 0.95)}, weights.mT @ new
