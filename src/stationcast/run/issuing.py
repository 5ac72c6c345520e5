"""One fit of a model, and its forecasts from a run of origins."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from stationcast.core.forecast import MEMBERS
from stationcast.core.model import Fitted
from stationcast.core.panel import Panel
from stationcast.run import products
from stationcast.run.cases import Issued
from stationcast.run.catalogue import Spec
from stationcast.run.fitting import as_fitted, fit, predict
from stationcast.run.task import Task


@dataclass(frozen=True)
class Issuer:
    """A model fitted to one group, ready to forecast from the origin of its fit or any later one."""

    spec: Spec
    fitted: Fitted
    ranks: np.ndarray | None

    @classmethod
    def fit(
        cls, panel: Panel, spec: Spec, task: Task, origin: int, earlier: Fitted | None = None
    ) -> "Issuer":
        past = panel.history(origin, task.predictors, task.leads)
        return cls.of(panel, spec, task, fit(spec, past, task.leads, earlier))

    @classmethod
    def of(cls, panel: Panel, spec: Spec, task: Task, fitted: Fitted) -> "Issuer":
        joins = task.product.span > 1
        ranks = products.error_ranks(panel.history(fitted.trained_through), task.leads) if joins else None
        return cls(replace(spec, model=as_fitted(spec, fitted)), fitted, ranks)

    def issue(self, panel: Panel, task: Task, origins: np.ndarray) -> Issued:
        known = panel.history(int(origins[-1]), task.predictors, task.leads)
        members = np.empty((len(panel), len(origins), task.leads, MEMBERS))
        status = np.empty((len(panel), len(origins)), dtype=object)
        for position, origin in enumerate(origins.tolist()):
            forecast = predict(self.spec, self.fitted, known.cut(origin), task.leads)
            members[:, position], status[:, position] = forecast.members, forecast.status
        if self.ranks is not None:
            members = products.from_paths(
                task.product.join(panel, origins, products.shuffled(members, self.ranks))
            )
        return Issued(members, status)

    def details(self) -> pl.DataFrame:
        """What the model reports of its fit, such as orders and coefficients, with a row for each series."""
        if not hasattr(self.spec.model, "summary"):
            return pl.DataFrame()
        records = zip(self.fitted.keys, self.spec.model.summary(self.fitted.params), strict=True)
        rows = [
            {"station": s, "variable": v, "model": self.spec.name, **record} for (s, v), record in records
        ]
        return pl.DataFrame(rows, infer_schema_length=None, strict=False)
