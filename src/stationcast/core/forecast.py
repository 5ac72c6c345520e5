"""A forecast is its members. Quantiles, chances and season totals all derive from them."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

MEMBERS = 50
LEVELS = (np.arange(MEMBERS) + 0.5) / MEMBERS
NORMAL = np.array([NormalDist().inv_cdf(level) for level in LEVELS])
"""The standard normal distribution at `LEVELS`."""

DECILES = {f"q{tenth}0": tenth / 10 for tenth in range(1, 10)}
QUANTILES = {"q05": 0.05, **DECILES, "q95": 0.95}
OK = "ok"


@dataclass(frozen=True, eq=False)
class Forecast:
    """`members` [series, lead, member] are equally likely values in the variable's units.

    Any number of members in any order will do, and the `MEMBERS` quantiles at `LEVELS` are best. The run
    sorts them and applies the physical bounds. A series that a model cannot forecast is NaN, with the reason
    in `status`, and gets a fallback. Otherwise its status is 'ok' or a remark.
    """

    members: np.ndarray
    status: tuple[str, ...] = ()


def quantiles(members: np.ndarray, levels: ArrayLike) -> np.ndarray:
    """Quantiles [..., level] of sorted members, each of which stands in the middle of its share."""
    members, count = np.asarray(members, dtype=float), members.shape[-1]
    position = np.clip(np.asarray(levels) * count - 0.5, 0, count - 1)
    below = position.astype(int)
    low, found = members.take(below, axis=-1), members.take(below + 1, axis=-1, mode="clip")
    found -= low
    found *= position - below
    found += low
    return found


def sample_quantiles(samples: np.ndarray, levels: ArrayLike) -> np.ndarray:
    """`numpy.nanquantile` along the last axis, as [..., level], without its loop over rows."""
    ordered = np.sort(samples, axis=-1)
    last = np.maximum((~np.isnan(ordered)).sum(axis=-1, keepdims=True) - 1, 0)
    position = last * np.asarray(levels)
    below = position.astype(np.intp)
    low = np.take_along_axis(ordered, below, axis=-1)
    high = np.take_along_axis(ordered, np.minimum(below + 1, last), axis=-1)
    return low + (high - low) * (position - below)


def chance_below(members: np.ndarray, limit: np.ndarray, *, inclusive: bool = False) -> np.ndarray:
    """The chance of a value under `limit` (or at it, if `inclusive`): the inverse of `quantiles`."""
    count = members.shape[-1]
    below = members <= limit[..., None] if inclusive else members < limit[..., None]
    under = np.where(below[..., -1], count, below.argmin(axis=-1))
    firsts = count * np.arange(under.size).reshape(under.shape)
    low, high = (members.take(firsts + place.clip(0, count - 1)) for place in (under - 1, under))
    share = np.divide(limit - low, high - low, out=np.full(low.shape, 0.5), where=high > low)
    return np.where(np.isnan(limit + low), np.nan, (under - 0.5 + share) / count)
