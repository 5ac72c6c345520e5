"""What a linear model's own past errors say about its next ones: their size, shape and predictable part.

The error at lead h is a weighted sum of the last h one-step errors, so one pass of the filter gives the
errors of every past origin at every lead. Arrays here are for one series, and run over target periods.
"""

from collections.abc import Iterator

import numpy as np

from stationcast.core.forecast import LEVELS, NORMAL

# A predictor must pass this many standard errors, which white noise does 3 times in 1,000.
_SIGNIFICANT = 3.0
_FEWEST_CASES = 36
_BLOCKS, _FEWEST_BLOCKS = 40, 12


def errors_by_lead(residuals: np.ndarray, response: np.ndarray) -> Iterator[np.ndarray]:
    """The errors [time] at leads 1, 2, ..., from one-step errors and the model's impulse response."""
    shocks, total = np.nan_to_num(residuals), np.zeros(len(residuals))
    first = np.isnan(residuals).argmin()
    for lag, weight in enumerate(response):
        total[lag:] += weight * shocks[: len(shocks) - lag]
        errors = np.where(np.isnan(residuals), np.nan, total)
        errors[: first + lag] = np.nan
        yield errors


def distribution(errors: np.ndarray, months: np.ndarray, run: int) -> tuple[np.ndarray, np.ndarray]:
    """The errors' spread in each calendar month [12], and their quantiles in units of it [member].

    The months differ only as far as their sampling noise cannot explain, and a small sample leans on the
    normal distribution. `run` neighbouring errors count as one.
    """
    seen = ~np.isnan(errors)
    errors, months = errors[seen], months[seen]
    overall = np.abs(errors).mean() + 1e-12
    counts = np.bincount(months, minlength=12)
    logs = np.log((np.bincount(months, np.abs(errors), 12) + 0.05 * overall) / (counts + 0.05) / overall)
    noise = 0.8 * run / np.maximum(counts, 0.1)
    signal = max(np.mean((logs**2 - noise)[counts > 0]), 0)
    spread = overall * np.exp(logs * signal / (signal + noise))
    scaled = errors / spread[months]
    trust = len(scaled) / (len(scaled) + 30 * run)
    return spread, trust * np.quantile(scaled, LEVELS) + (1 - trust) * np.sqrt(np.mean(scaled**2)) * NORMAL


def correction(
    errors: np.ndarray, features: np.ndarray, months: np.ndarray, run: int
) -> tuple[np.ndarray, np.ndarray, float]:
    """A regression of the errors on those `features` [feature, time] that have earned a place.

    Feature 0 is the model's own forecast. It enters with the first other one, which may repeat some of what
    it says. The others enter one at a time, by a score test that allows for autocorrelation over `run`
    steps. Gives the weights [feature] (0 for those left out), each feature's mean by calendar month
    [feature, 12], and the ratio of the errors' size after the correction to that before.
    """
    known = ~np.isnan(features)
    in_month = np.eye(12)[months]
    counts = known @ in_month
    centres = np.nan_to_num(features) @ in_month / np.where(counts > 0, counts, np.nan)
    centred = features - centres[:, months]

    chosen, weights, ratio = [0], np.zeros(len(features)), 1.0
    while True:
        others = [feature for feature in range(len(features)) if feature not in chosen]
        scores = [_score(errors, centred[chosen], centred[feature], run) for feature in others]
        if max(scores, default=0) < _SIGNIFICANT:
            return weights, centres, ratio
        chosen.append(others[np.argmax(scores)])
        cases = ~np.isnan(errors + centred[chosen].sum(axis=0))
        design, target = centred[chosen][:, cases].T, errors[cases]
        weights[chosen] = np.linalg.lstsq(design, target)[0]
        optimism = np.sqrt(1 + 2 * len(chosen) * run / len(target))
        ratio = min(np.std(target - design @ weights[chosen]) / np.std(target) * optimism, 1)


def _score(errors: np.ndarray, chosen: np.ndarray, candidate: np.ndarray, run: int) -> float:
    cases = ~np.isnan(errors + chosen.sum(axis=0) + candidate)
    if cases.sum() < _FEWEST_CASES:
        return 0
    design, pair = chosen[:, cases].T, np.column_stack([errors[cases], candidate[cases]])
    rest = pair - design @ np.linalg.lstsq(design, pair)[0]
    if rest[:, 1].std() <= 1e-6 * pair[:, 1].std() + 1e-12:
        return 0
    # What one predictor leaves of the errors can have a longer memory than they had, so blocks are generous.
    # They are as long as the candidate's own memory, since a slow series has swung only a few times.
    memory = 2 * rest[:, 1].var() / (np.mean(np.diff(rest[:, 1]) ** 2) + 1e-300)
    length = max(run, len(rest) // _BLOCKS, min(round(memory), len(rest) // _FEWEST_BLOCKS))
    blocks = np.add.reduceat(rest[:, 0] * rest[:, 1], np.arange(0, len(rest), length))
    return abs(blocks.sum()) / (np.sqrt(np.sum(blocks**2)) + 1e-300)
