"""A plain least-squares yearly cycle and trend, for many series at once."""

import numpy as np

from stationcast.core import calendar
from stationcast.core.calendar import PER_YEAR, Freq


def terms_of(periods: np.ndarray, origin: int, freq: Freq, harmonics: int) -> np.ndarray:
    """[period, term]: the level, the harmonics, and the decades since `origin`."""
    decades = (periods - origin) / PER_YEAR[freq] / 10
    return np.column_stack([np.ones(len(periods)), calendar.harmonics(periods, freq, harmonics), decades])


def fit_cycle(values: np.ndarray, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Coefficients [series, term] and residuals [series, period] of values whose gaps are NaN."""
    size = terms.shape[1]
    products = (terms[:, :, None] * terms[:, None]).reshape(-1, size**2)
    gram = (~np.isnan(values) @ products).reshape(-1, size, size)
    ridge = np.diag([1e-9] + [1e-3] * (size - 1))  # keeps a record with missing seasons solvable
    cycle = np.linalg.solve(gram + ridge, (np.nan_to_num(values) @ terms)[..., None])[..., 0]
    return cycle, values - cycle @ terms.T
