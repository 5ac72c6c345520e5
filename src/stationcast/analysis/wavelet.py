"""The Morlet wavelet transform, after Torrence and Compo (1998). Periods are in steps, and are not scales."""

from dataclasses import dataclass
from functools import lru_cache
from math import nan
from statistics import NormalDist

import numpy as np

from stationcast.analysis.correlation import autocorrelation, detrended, varies

_OMEGA = 6
_PERIOD_PER_SCALE = 4 * np.pi / (_OMEGA + np.sqrt(2 + _OMEGA**2))
_PER_OCTAVE = 8
_FEWEST_VALUES = 16


@dataclass(frozen=True, eq=False)
class Wavelet:
    """`power` [period, time] is in units of the series' variance, and NaN at gaps.

    `cone` [time] is the longest period that the record's ends do not disturb. `variance` [period] is the mean
    power inside that cone, from `counts` [period] values. `red_noise` [period] is the mean power of a
    first-order autoregression with the series' own lag-1 autocorrelation.
    """

    periods: np.ndarray
    power: np.ndarray
    cone: np.ndarray
    variance: np.ndarray
    counts: np.ndarray
    red_noise: np.ndarray

    def power_level(self) -> np.ndarray:
        """The power [period] that red noise exceeds with a chance of 5%, at one time."""
        return -np.log(0.05) * self.red_noise

    def variance_level(self, chance: float = 0.05) -> np.ndarray:
        """The same for `variance`, at any chance: equation 23, with Wilson and Hilferty's chi-square."""
        freedom = 2 * np.hypot(1, self.counts * _PERIOD_PER_SCALE / (2.32 * self.periods))
        spread = 2 / (9 * freedom)
        return self.red_noise * (1 - spread - NormalDist().inv_cdf(chance) * np.sqrt(spread)) ** 3

    def peak(self) -> tuple[float, bool]:
        """The dominant period, and whether it stands above red noise at 5%, for all the periods searched.

        It is the highest peak of `variance` that does so, or else the highest of all. It is NaN if the
        variance is still rising there at the longest period, since the record is then too short to say.
        """
        variance = np.nan_to_num(self.variance)
        padded = np.pad(variance, 1)
        # A Morlet wavelet tells about three periods apart in an octave.
        searched = max(3 * len(self.periods) / _PER_OCTAVE, 1)
        clear = (variance >= np.maximum(padded[:-2], padded[2:])) & (
            variance > self.variance_level(0.05 / searched)
        )
        top = int(np.argmax(variance * clear if clear.any() else variance))
        if top == len(variance) - 1:
            return nan, False
        offset = 0.0
        if padded[top] > 0 and padded[top + 2] > 0:
            below, at, above = np.log(padded[top : top + 3])
            offset = (below - above) / (2 * (below - 2 * at + above) - 1e-300)
        return float(self.periods[top] * 2 ** (offset / _PER_OCTAVE)), bool(clear.any())


def morlet(values: np.ndarray) -> Wavelet | None:
    """The transform of one series less its linear trend, at periods from 2 steps to the cone's tip.

    Gaps count as no departure from the trend. None if there are under 16 values, or they lie on a line.
    """
    seen = ~np.isnan(values)
    if seen.sum() < _FEWEST_VALUES or not varies(residuals := detrended(values)):
        return None
    first, last = np.flatnonzero(seen)[[0, -1]]
    steps = np.arange(len(values))
    cone = np.minimum(steps - first, last - steps).clip(0) * _PERIOD_PER_SCALE / np.sqrt(2)
    length = int(last - first + 1)
    # The zeros beyond the record keep its two ends apart, by two scales of the longest wavelet.
    size = 1 << int(1.75 * length).bit_length()
    periods, filters = _bank(size)
    periods = periods[periods <= cone.max()]
    signal = np.nan_to_num(residuals[first : last + 1] / np.nanstd(residuals)).astype(np.float32)
    transform = np.fft.ifft(np.fft.rfft(signal, size) * filters[: len(periods)], size)[:, :length]
    power = np.zeros((len(periods), len(values)), np.float32)
    power[:, first : last + 1] = transform.real**2 + transform.imag**2

    inside = seen & (periods[:, None] <= cone)
    counts = inside.sum(axis=1)
    variance = np.sum(power, axis=1, where=inside) / np.where(counts, counts, nan)
    power[:, ~seen] = nan
    lag1 = np.nan_to_num(autocorrelation(residuals, 1)[1]).clip(0, 0.99)
    red_noise = (1 - lag1**2) / (1 + lag1**2 - 2 * lag1 * np.cos(2 * np.pi / periods))
    return Wavelet(periods, power, cone, variance, counts, red_noise)


def dominant_period(values: np.ndarray) -> float:
    """The period of the wavelet variance's peak, in steps. NaN for a series that is too short or constant."""
    found = morlet(np.asarray(values, dtype=float))
    return nan if found is None else found.peak()[0]


@lru_cache(maxsize=4)
def _bank(size: int) -> tuple[np.ndarray, np.ndarray]:
    """Periods, and the wavelets' Fourier transforms [period, frequency], each of unit energy."""
    periods = 2 * 2 ** np.arange(0, np.log2(size / 4), 1 / _PER_OCTAVE)
    scales = periods[:, None] / _PERIOD_PER_SCALE
    frequencies = 2 * np.pi * np.fft.rfftfreq(size)
    filters = np.sqrt(2 * np.sqrt(np.pi) * scales) * np.exp(-((scales * frequencies - _OMEGA) ** 2) / 2)
    # Denormal numbers in the tails would slow every transform.
    return periods, np.where(filters > 1e-9, filters, 0).astype(np.float32)
