"""What the past says of the next anomalies: fading averages at a station, its neighbours and its partners."""

from functools import cache

import numpy as np

from stationcast.core import calendar
from stationcast.core.calendar import PER_YEAR, Freq
from stationcast.models.auto.arrays import Array, Arrays, Sample, namespace, total

BLOCK = 24
"""A sample's length must be a multiple of this."""

HALF_LIVES: dict[Freq, tuple[float, ...]] = {"monthly": (1.2, 3.5, 10, 32), "daily": (1.5, 6, 30, 240)}

SIZE = 16
LAST, QUICK, OWN = (np.arange(SIZE) < count for count in (1, 3, 5))
"""Which `features` are the last anomaly; that and its two quicker averages; and that and all four."""


def faded(values: Array, half_life: float, last_only: bool) -> Array:
    """The exponential average of values [series, time] through each period, or through the last alone."""
    length, keep = values.shape[-1], 0.5 ** (1 / half_life)
    if last_only:
        return values @ _weights(keep, length)
    # Within blocks, then from each block to the later ones: two small products in place of a loop over time.
    blocks = length // BLOCK
    within = values.reshape(-1, BLOCK) @ ((1 - keep) * _powers(keep, BLOCK, 0))
    carried = within[:, -1].reshape(-1, blocks) @ _powers(keep**BLOCK, blocks, 1)
    return (within + carried.reshape(-1, 1) * keep ** np.arange(1, BLOCK + 1)).reshape(values.shape)


def features(z: Array, sample: Sample, neighbours: Array, last_only: bool) -> Array:
    """Features [series, feature, time] of anomalies `z`, which are 0 at gaps."""
    now = slice(-1, None) if last_only else slice(None)
    # A gap takes the next slower average, so that a station's level outlasts it.
    gaps, averages = 1 - sample.seen, [0]
    for half_life in HALF_LIVES[sample.freq][::-1]:
        averages.append(faded(z, half_life, last_only) + faded(gaps, half_life, last_only) * averages[-1])
    _, slowest, slow, medium, quick = averages
    last: Array = z[:, now] + gaps[:, now] * quick
    near = [neighbours @ own for own in (last, quick, slow)]
    partners = [partner @ own for partner in sample.partners for own in (last, medium - slowest)]
    waves = calendar.harmonics(sample.periods[now], sample.freq, 1).T
    seasonal = [own * wave for own in (last, medium) for wave in waves]
    return namespace(z).stack([last, quick, medium, slow, slowest, *near, *partners, *seasonal], axis=1)


def steps(z: Array, sample: Sample) -> tuple[Array, Array]:
    """Roughly what is new in each anomaly, and 1 where that is known, each [series, time - 1]."""
    known = sample.seen[:, 1:] * sample.seen[:, :-1]
    return (z[:, 1:] - 0.6 * z[:, :-1]) * known, known


def neighbours(prior: Arrays, z: Array, sample: Sample) -> Array:
    """Weights [series, series] on the stations whose weather has been most alike, and which still report."""
    xp = namespace(z)
    news, known = steps(z, sample)
    power = news**2 @ known.T + 5
    correlation = news @ news.T / xp.sqrt(power * power.T)
    reporting = sample.seen[:, -round(2 * PER_YEAR[sample.freq]) :].mean(axis=1)
    weights = sample.alike * reporting * xp.exp(prior["closeness"] * (correlation - 1))
    return weights / (total(weights) + xp.exp(prior["alone"]))


@cache
def _weights(keep: float, length: int) -> np.ndarray:
    return (1 - keep) * _powers(keep, length, 0, np.array([length - 1]))


def _powers(ratio: float, size: int, delay: int, columns: np.ndarray | None = None) -> np.ndarray:
    """ratio ** (column - row - delay) where that is not ahead, less the tiny values that slow arithmetic."""
    lags = (np.arange(size) if columns is None else columns) - np.arange(size)[:, None] - delay
    logs = lags * np.log(ratio)
    return np.exp(logs, out=np.zeros(lags.shape), where=(lags >= 0) & (logs > -40))
