"""Chronos-2, Amazon's pretrained forecaster, as an outside yardstick."""

from dataclasses import dataclass
from functools import cache
from statistics import NormalDist
from typing import Any, ClassVar

import numpy as np

from stationcast.core.errors import InputError
from stationcast.core.forecast import MEMBERS, NORMAL, OK, Forecast
from stationcast.core.model import Params
from stationcast.core.panel import History
from stationcast.core.parallel import cores
from stationcast.models.common.checks import within

_CONTEXT = {"monthly": 512, "daily": 2048}
_FEWEST_VALUES = 12
_BATCH = 32


@dataclass(frozen=True)
class Chronos:
    """Zero-shot forecasts of each series alone, from its last `context` periods with gaps as NaN.

    `checkpoint` is a name on Hugging Face or a folder. `context` defaults to 512 months or 2,048 days.
    """

    checkpoint: str = "amazon/chronos-2"
    context: int | None = None

    pools: ClassVar[bool] = False

    def __post_init__(self) -> None:
        within(self, 16, 8192, "context")

    def fit(self, past: History) -> Params:
        return {}

    def forecast(self, params: Params, past: History, horizon: int) -> Forecast:
        context = past.values[:, -(self.context or _CONTEXT[past.freq]) :].astype(np.float32)
        usable = (~np.isnan(context)).sum(axis=1) >= _FEWEST_VALUES
        members = np.full((len(past), horizon, MEMBERS), np.nan)
        if usable.any():
            members[usable] = self._members(context[usable], horizon)
        too_few = f"needs {_FEWEST_VALUES} recent values"
        return Forecast(members, tuple(OK if enough else too_few for enough in usable))

    def _members(self, context: np.ndarray, horizon: int) -> np.ndarray:
        pipeline = _pipeline(self.checkpoint)
        import torch

        torch.set_num_threads(cores())
        found = pipeline.predict(context[:, None], prediction_length=horizon, batch_size=_BATCH)
        knots = np.sort(torch.cat(found).numpy(), axis=1)
        # Between the network's 21 quantiles, a line in normal scores keeps the shape of the tails.
        scores = [NormalDist().inv_cdf(level) for level in pipeline.quantiles]
        weights = np.array([np.interp(NORMAL, scores, unit) for unit in np.eye(len(scores))])
        return np.einsum("sql,qm->slm", knots, weights)


@cache
def _pipeline(checkpoint: str) -> Any:
    from chronos import Chronos2Pipeline

    try:
        return Chronos2Pipeline.from_pretrained(checkpoint)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Could not load {checkpoint!r}: {str(error).splitlines()[0]} "
            "Check the connection to Hugging Face, or pass a folder with --set checkpoint=FOLDER."
        ) from error
