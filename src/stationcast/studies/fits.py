"""Networks' fits, kept on disk as each ends, so that an interrupted study resumes."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from stationcast import models
from stationcast.core.errors import InputError
from stationcast.core.model import Fitted
from stationcast.core.panel import Panel
from stationcast.run import catalogue, folds
from stationcast.run.catalogue import Spec
from stationcast.run.folds import Fold
from stationcast.run.settings import settings_of
from stationcast.store import saved


@dataclass(frozen=True, eq=False)
class Training:
    """One network on one fold of one series."""

    spec: Spec
    series: Panel
    fold: Fold

    @cached_property
    def key(self) -> str:
        """A digest of all that decides the fit: the values, the fold, every setting and the code."""
        series, fold, model = self.series, self.fold, self.spec.model
        described = (
            type(model),
            settings_of(model),
            self.spec.auto_window,
            series.keys,
            series.freq,
            series.start,
        )
        digest = hashlib.sha256(repr((_code(), described)).encode())
        for array in (series.values, fold.training, fold.validation):
            digest.update(b"" if array is None else array.tobytes())
        return digest.hexdigest()[:32]

    @property
    def effort(self) -> int:
        """A rough order of cost, so that the slowest start first and the cores end together."""
        model: Any = self.spec.model
        return model.epochs * model.units**2 * sum(layer != "dense" for layer in model.layers)


@dataclass
class Fits:
    """Fits in `folder`, or nowhere. `resumed` lists those that were found there."""

    folder: Path | None
    resumed: list[str] = field(default_factory=list)
    _compiled: set[tuple] = field(default_factory=set)

    def get(self, training: Training) -> Fitted:
        """The fit, with the `seconds` that it took among its params."""
        path = self.folder and self.folder / f"{training.key}.model"
        if path and path.exists():
            with suppress(InputError):  # a damaged file is only a fit to make again
                (fitted,) = saved.load(path)
                self.resumed.append(training.key)
                return fitted
        fitted = self._timed(training)
        if path:
            saved.save(path, [fitted])
        return fitted

    def _timed(self, training: Training) -> Fitted:
        model: Any = training.spec.model
        program = model.shape, model.trainer, model.batch_size
        if program not in self._compiled:  # one epoch first, to keep compiling out of the run times
            folds.fit_parts(catalogue.model(training.spec, epochs=1), training.series, training.fold)
            self._compiled.add(program)
        began = perf_counter()
        fitted = folds.fit_parts(training.spec, training.series, training.fold)
        return replace(fitted, params={**fitted.params, "seconds": np.array([perf_counter() - began])})


@cache
def _code() -> str:
    """The version is not enough, because a checkout changes between releases."""
    sources = [Path(folds.__file__), *sorted(Path(models.__file__).parent.glob("nets/*.py"))]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
