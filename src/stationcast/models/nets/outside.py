"""Climate indices and other models' forecasts, as standardised regressors."""

import numpy as np

from stationcast.core import calendar
from stationcast.core.climatology import mean_of
from stationcast.core.model import Params
from stationcast.core.panel import History
from stationcast.models.nets.inputs import LIMIT


def fit(past: History, leads: int) -> dict[str, np.ndarray]:
    """Each source's mean by calendar month and its spread, which also remove a dynamical model's bias."""
    months = calendar.months(past.periods, past.freq)
    found: dict[str, np.ndarray] = {}
    for name, values in _sources(past, leads).items():
        centre = np.stack([mean_of(values[..., months == month]) for month in range(12)], axis=-1)
        spread = np.sqrt(mean_of((values - centre[..., months]) ** 2))
        varies = spread > 1e-9 * np.abs(np.nan_to_num(centre)).max(axis=-1)
        found |= {f"{name}/centre": centre, f"{name}/spread": np.where(varies, spread, np.nan)}
    return found


def standardise(params: Params, past: History, count: int) -> tuple[np.ndarray, np.ndarray]:
    """In the last `count` periods: indices [source, time] and guidance [source, series, lead, time].

    A gap is 0, and so is a source that was fitted but is not given.
    """
    months = calendar.months(past.periods[-count:], past.freq)
    found = []
    for name, values in _sources(past, params["guidance/spread"].shape[-1], count).items():
        centre, spread = params[f"{name}/centre"], params[f"{name}/spread"]
        if values.shape != (*spread.shape, count):
            found.append(np.zeros((*spread.shape, count)))
        else:
            found.append(
                np.nan_to_num((values - centre[..., months]) / spread[..., None]).clip(-LIMIT, LIMIT)
            )
    return found[0], found[1]


def columns(indices: np.ndarray, guidance: np.ndarray, season: np.ndarray, so_far: np.ndarray) -> np.ndarray:
    """One lead's regressors [series, time, 1 + 3 * source].

    They are the forecast so far, then each source alone and times the season's sine and cosine.
    """
    sources = [*np.broadcast_to(indices[:, None], (len(indices), *so_far.shape)), *guidance]
    terms = [source * factor for source in sources for factor in (1, season[..., 0], season[..., 1])]
    return np.stack([so_far, *terms], axis=-1)


def _sources(past: History, leads: int, count: int | None = None) -> dict[str, np.ndarray]:
    """The last `count` periods of both kinds, with time last and exactly `leads` leads."""
    count = min(count or len(past.periods), len(past.periods))
    first = len(past.periods) - count
    given = (
        np.empty((0, len(past), count, leads))
        if past.guidance is None
        else past.guidance[:, :, first:, :leads]
    )
    guidance = np.full((len(given), len(past), leads, count), np.nan)
    guidance[:, :, : given.shape[-1]] = given.swapaxes(2, 3)
    indices = np.empty((0, count)) if past.predictors is None else past.predictors[:, first:]
    return {"indices": indices, "guidance": guidance}
