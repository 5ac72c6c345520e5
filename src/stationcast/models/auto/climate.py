"""The yearly cycle, the trend and the seasonal spread of each series, all shrunk towards what is usual."""

import numpy as np

from stationcast.core import calendar
from stationcast.core.calendar import PER_YEAR, Freq
from stationcast.models.auto.arrays import Array, Arrays, Sample, namespace, peers, total

_ORDERS = 6
_TREND = 1 + 2 * _ORDERS
_STEEP = 1  # spreads a decade: a trend this plain overrules the prior
_TO_HARMONICS = np.linalg.pinv(
    np.c_[np.ones(12), calendar.harmonics(np.arange(12), "monthly", _ORDERS)], 1e-9
)
# Just enough to solve for a record with whole seasons missing.
_LOOSE = np.r_[1e-9, np.repeat(np.arange(1, _ORDERS + 1) ** 2 * 2e-3, 2), 3, 1e3, 1e3]


def design(periods: np.ndarray, origin: int, freq: Freq) -> np.ndarray:
    """[period, term]: the level, six harmonics, the trend per decade, and the first harmonic's trend."""
    cycle = calendar.harmonics(periods, freq, _ORDERS)
    decades = ((periods - origin) / PER_YEAR[freq] / 10)[:, None]
    return np.hstack([np.ones_like(decades), cycle, decades, decades * cycle[:, :2]])


def fit(prior: Arrays, sample: Sample) -> dict[str, Array]:
    """Coefficients of `design` for the `centre` and for the log of the `spread`, which is in `unit`s.

    A first, nearly free fit shows the size of the noise and of each harmonic. The second keeps of each
    harmonic what stands out of the noise, and gives less weight to old years, noisy seasons and outliers.
    """
    xp = namespace(prior["trend"])
    terms = design(sample.periods, sample.periods[-1], sample.freq)
    size = terms.shape[1]
    products = (terms[:, :, None] * terms[:, None]).reshape(len(terms), -1)

    def solve(weights: Array, precision: Array, mean: Array) -> Array:
        gram = (weights @ products).reshape(-1, size, size) + precision[..., None] * np.eye(size)
        return xp.linalg.solve(gram, ((weights * sample.values) @ terms + precision * mean)[..., None])[
            ..., 0
        ]

    first = solve(sample.seen, _LOOSE * sample.per_month, np.zeros(size))
    anomalies = sample.values - first @ terms.T
    errors, rough = xp.abs(anomalies), sample.roughness(anomalies)
    months = total(sample.seen) / sample.per_month + 1e-3
    spread, unit = _spread(prior, sample, errors, months)
    unit = unit + 1e-9 * (1 + xp.abs(first[:, :1]))

    season = spread @ terms[:, :_TREND].T
    outlying = (errors * xp.exp(prior["outlier"] / 2 - season) / unit) ** 2
    weights = (
        sample.fading(prior["centre_decay"])
        * xp.exp(-2 * prior["weighting"] * season)
        / xp.sqrt(1 + outlying)
    )
    signal = _signal(first[:, :_TREND] / unit, prior["cycle_floor"], prior["cycle_gain"], sample)
    slope = first[:, _TREND : _TREND + 1] / unit
    trend, reshaping = xp.exp(prior["trend_precision"][:, :1]), xp.exp(prior["trend_precision"][:, 1:])
    trend = trend / (1 + (slope / _STEEP) ** 6)
    reshaping = reshaping / rough**2  # a smooth series' spread is in its slow swings, not in its yearly cycle
    precision = xp.concatenate([xp.full_like(unit, 1e-9), 1 / signal, trend, reshaping, reshaping], axis=1)
    trends = xp.clip(slope, -1, 1) * months / (months + 240)
    usual = (prior["trend"] + prior["trend_shared"] * peers(sample.alike, trends)) * unit
    centre = solve(weights, precision * sample.per_month, usual * np.eye(size)[_TREND])
    return {"centre": centre, "spread": spread, "unit": unit}


def expected(climate: Arrays, terms: np.ndarray) -> tuple[Array, Array]:
    """The centre, and the log of the spread in `unit`s, each [series, period], at the rows of `design`."""
    return climate["centre"] @ terms.T, climate["spread"] @ terms[:, :_TREND].T


def _spread(prior: Arrays, sample: Sample, errors: Array, months: Array) -> tuple[Array, Array]:
    xp = namespace(errors)
    weights = sample.fading(prior["spread_decay"]) / sample.per_month
    by_month = np.eye(12)[calendar.months(sample.periods, sample.freq)]
    sums, counts = (errors * weights) @ by_month, weights @ by_month
    for _ in range(2):  # an error counts as at most five times its month's usual one
        sums = (xp.minimum(errors, 5 * (sums / (counts + 1e-9)) @ by_month.T) * weights) @ by_month
    typical = total(sums) / (total(counts) + 1e-9)
    spread = xp.log((sums / (typical + 1e-30) + 0.5) / (counts + 0.5)) @ _TO_HARMONICS.T
    signal = _signal(spread, prior["spread_floor"], prior["spread_gain"], sample)
    spread = xp.concatenate([spread[:, :1], spread[:, 1:] * signal / (signal + 1 / months)], axis=1)
    fitted = 12 / sample.per_month  # the first fit used up this many months' worth of values
    return spread, typical * np.sqrt(np.pi / 2) * xp.sqrt(1 + fitted / xp.maximum(months - fitted, 6))


def _signal(harmonics: Array, floor: Array, gain: Array, sample: Sample) -> Array:
    """The prior variance of each harmonic, from its own size, the next lower one's and its peers'."""
    xp = namespace(floor)
    power = (harmonics[:, 1::2] ** 2 + harmonics[:, 2::2] ** 2) / 2
    lower = xp.concatenate([power[:, :1], power[:, :-1]], axis=1)
    # A sharp onset, as of a monsoon, shows in all the high harmonics together, and needs them all.
    length = xp.minimum(total(sample.seen) / PER_YEAR[sample.freq] / 40, 1)
    sharp = 10 * (length * power[:, 3:].mean(axis=1, keepdims=True)) ** 2
    signs = xp.stack([power, lower, peers(sample.alike, power), power**2], axis=-1)
    return xp.repeat(xp.exp(floor) + (signs @ xp.exp(gain)[..., None])[..., 0] + sharp, 2, axis=1)
