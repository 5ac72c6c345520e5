"""A finished run with all that a report needs to show it and to reproduce it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from stationcast.core.calendar import Freq
from stationcast.core.panel import Panel
from stationcast.run.settings import settings_of
from stationcast.run.task import Outcome, Task


@dataclass(frozen=True)
class Findings:
    """`panel` is None after a Spark run, whose input never reaches the driver.

    `inputs` gives each input's SHA-256 by name when called. `positions` has station, name, lat and lon.
    `options` are the run's own, apart from the models' settings.
    """

    task: Task
    outcome: Outcome
    freq: Freq
    panel: Panel | None
    notes: Sequence[str]
    positions: pl.DataFrame | None
    inputs: Callable[[], Mapping[str, str]]
    options: Mapping[str, Any]

    def settings(self) -> dict[str, Any]:
        task = self.task
        run = {
            "freq": self.freq,
            "horizon": task.horizon,
            "product": task.product.name,
            "normals": task.normals and "{}-{}".format(*task.normals),
            "predictors": task.predictors and ", ".join(task.predictors.names),
            **{f"threshold.{variable}": limit for variable, limit in task.thresholds.items()},
            **self.options,
            "models": ", ".join(spec.name for spec in task.models),
        }
        models = {f"{spec.name}.{k}": v for spec in task.models for k, v in settings_of(spec.model).items()}
        return {name: value for name, value in (run | models).items() if value is not None}
