"""The distribution of errors in each calendar month, as the departure of its L-moments from a normal's."""

import numpy as np

from stationcast.core import calendar
from stationcast.core.forecast import LEVELS, MEMBERS, NORMAL
from stationcast.models.auto.arrays import Array, Arrays, Sample, namespace, peers, total
from stationcast.models.auto.regression import worth_of_peers

# Shifted Legendre polynomials, by power: from probability-weighted moments to L-moments (Hosking 1990).
_LEGENDRE = np.array(
    [[1, 0, 0, 0, 0], [-1, 2, 0, 0, 0], [1, -6, 6, 0, 0], [-1, 12, -30, 20, 0], [1, -20, 90, -140, 70]]
)
_ORDERS = np.arange(len(_LEGENDRE))
_MEASURE = _LEGENDRE @ LEVELS ** _ORDERS[:, None] / MEMBERS
_OF_NORMAL = _MEASURE @ NORMAL
# How members move for one unit of each L-moment. Scale and skew keep tails like a normal's.
_MOVES = np.vstack([np.ones(MEMBERS), NORMAL, NORMAL**2 - np.mean(NORMAL**2), _MEASURE[3:]])
_MOVES /= total(_MOVES * _MEASURE)
_NEXT_DOOR = sum(np.roll(np.eye(12), shift, axis=0) for shift in (-1, 0, 1)) / 3


def fit(prior: Arrays, sample: Sample, errors: Array, weights: Array) -> Array:
    """Shapes [series, month, moment] of standardised errors [series, time], whose `weights` rank the months.

    The prior gives way to the peers, then to the series' whole year, its neighbouring months and the month
    itself, each as far as the length of the record warrants.
    """
    xp = namespace(errors)
    in_month = calendar.months(sample.periods, sample.freq) == np.arange(12)[:, None]
    columns = np.argsort(~in_month, axis=1, kind="stable")[:, : in_month.sum(axis=1).max()]
    seen = sample.seen[:, columns] * np.take_along_axis(in_month, columns, axis=1)
    count, rank = total(seen), np.arange(columns.shape[1])
    term = (
        xp.sort(xp.where(seen > 0, xp.clip(errors, -6, 6)[:, columns], 99))
        * (rank < count)
        / xp.maximum(count, 1)
    )
    weighted = []
    for order in _ORDERS:
        weighted.append(term.sum(axis=-1))
        term = term * ((rank - order) / xp.maximum(count - 1 - order, 1))
    own = (xp.stack(weighted, axis=-1) @ _LEGENDRE.T - _OF_NORMAL) * (count > _ORDERS + 1)

    years = count / sample.per_month
    of_peers, of_year, of_season, of_month = (
        years / (years + xp.exp(prior["shape_years"][:, source, None])) for source in range(4)
    )
    importance = weights @ in_month.T / (total(weights) + 1e-9)
    season, shape = _NEXT_DOOR @ own, prior["shape"][:, None]
    shape = shape + of_peers * worth_of_peers(prior, sample) * (peers(sample.alike, season) - shape)
    shape = shape + of_year * (importance[:, None] @ (own - shape))
    shape = shape + of_season * (season - shape)
    return shape + of_month * (own - shape)


def members(shapes: Array) -> Array:
    """Standardised members [..., member] of shapes [..., moment]."""
    return NORMAL + shapes @ _MOVES
