"""The steps of `auto` in order, from a sample to members."""

from typing import NamedTuple

import numpy as np

from stationcast.core import calendar
from stationcast.models.auto import climate, memory, regression, shapes
from stationcast.models.auto.arrays import Array, Arrays, Sample, namespace, total

FORECAST_PRIORS = ("limit", "seasonal_scale", "widening")
"""The priors that `predict` uses. A fit keeps them, so it forecasts the same under later priors."""


class Training(NamedTuple):
    """What a fit regressed: features [series, feature, time], anomalies and the normal equations' inverse."""

    features: Array
    anomalies: Array
    inverse: Array


class Signal(NamedTuple):
    """`features` are [series, origin, feature]. The rest are standardised, and [series, origin, lead]."""

    features: Array
    mean: Array
    width: Array


def fit(prior: Arrays, sample: Sample, leads: np.ndarray) -> tuple[dict[str, Array], Training]:
    xp = namespace(sample.values)
    fitted = climate.fit(prior, sample)
    plain, z, season = _anomalies(prior, fitted, sample, sample.periods[-1])
    fitted["neighbours"] = memory.neighbours(prior, z, sample)
    x = memory.features(z, sample, fitted["neighbours"], last_only=False)
    fitted |= regression.fit(prior, sample, x, z, leads)

    expected = (fitted["coefficients"][..., :1].mT @ x)[:, 0]
    errors = plain - xp.roll(expected, 1, axis=1) * xp.exp((prior["seasonal_scale"] - 1) * season)
    weights = xp.roll(sample.fading(prior["regression_decay"]), 1, axis=1) * sample.seen / sample.per_month
    weights = weights * xp.exp(season)  # a dry season's tiny errors say little about the rest of the year
    fitted["size"] = (total(xp.abs(errors) * weights) * np.sqrt(np.pi / 2) + 1) / (total(weights) + 1)
    fitted["shape"] = shapes.fit(prior, sample, errors / fitted["size"], weights)
    news, known = memory.steps(plain, sample)
    fitted["unrest"] = (total(xp.abs(news)) + 1) / (total(known) + 1)
    fitted["shortness"] = sample.shortness
    return fitted, Training(x, z, fitted.pop("inverse"))


def signal(
    prior: Arrays, fitted: Arrays, sample: Sample, origin: int, leads: np.ndarray, count: int
) -> Signal:
    """The forecast of anomalies from each of the sample's last `count` periods. `origin` is the fit's.

    The forecast widens after gaps, after unsettled or extreme periods, and for a short record.
    """
    xp, last_only = namespace(sample.values), count == 1
    half_lives = memory.HALF_LIVES[sample.freq]

    def lately(values: Array, half_life: float) -> Array:
        return memory.faded(values, half_life, last_only)[:, -count:, None]

    plain, z, _ = _anomalies(prior, fitted, sample, origin)
    x = memory.features(z, sample, fitted["neighbours"], last_only)[..., -count:].mT
    mean = x @ fitted["coefficients"]
    fresh = (lately(sample.seen, half_lives[1]) + sample.seen[:, -count:, None]) / 2
    width = fitted["size"][..., None] * (
        fresh * fitted["growth"][:, None] + (1 - fresh) * fitted["ceiling"][..., None]
    )

    news, known = (xp.concatenate([0 * z[:, :1], part], axis=1) for part in memory.steps(plain, sample))
    news = xp.abs(news) / fitted["unrest"]
    unrest = [
        xp.log((lately(news, half_life) + 0.2) / (lately(known, half_life) + 0.2))
        for half_life in half_lives[1:]
    ]
    signs = [*unrest, xp.abs(x[..., :1]), xp.abs(x[..., 2:3]), xp.abs(x[..., 4:5]), mean, xp.abs(mean)]
    signs += [xp.log(width), 1 / leads, leads**-0.5, fitted["shortness"][..., None], fresh, 1]
    stretch = sum(prior["widening"][:, n, None, None] * sign for n, sign in enumerate(signs))
    return Signal(x, mean, width * xp.exp(xp.clip(stretch, -1.5, 1.5)))


def members(
    prior: Arrays, fitted: Arrays, sample: Sample, origin: int, leads: np.ndarray, given: Signal
) -> Array:
    """Members [series, origin, lead, member], in the units of the sample."""
    xp, shape = namespace(sample.values), given.mean.shape
    targets = sample.periods[-shape[1] :, None] + leads
    centre, season = climate.expected(fitted, climate.design(targets.ravel(), origin, sample.freq))
    scale = (fitted["unit"] * xp.exp(prior["seasonal_scale"] * season)).reshape(shape)
    spread = (fitted["unit"] * xp.exp(season)).reshape(shape)
    errors = fitted["shape"][:, calendar.months(targets, sample.freq)]
    middle = centre.reshape(shape) + given.mean * scale
    return middle[..., None] + (spread * given.width)[..., None] * shapes.members(errors)


def _anomalies(prior: Arrays, fitted: Arrays, sample: Sample, origin: int) -> tuple[Array, Array, Array]:
    """Anomalies in seasonal spreads; those for the regression; and the log of the seasonal spread.

    The regression's are tamed where extreme. Their unit follows the season only in part, because a shift of
    level, such as a station's move, is about as large in calm months as in wild ones.
    """
    xp = namespace(sample.values)
    centre, season = climate.expected(fitted, climate.design(sample.periods, origin, sample.freq))
    plain = (sample.values - centre) * xp.exp(-season) * sample.seen / fitted["unit"]
    scale = xp.exp((prior["seasonal_scale"] - 1) * season)
    return plain, plain / (scale * xp.sqrt(xp.sqrt(1 + (plain * xp.exp(-prior["limit"])) ** 2))), season
