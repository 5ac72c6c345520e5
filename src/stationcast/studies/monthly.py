"""What the Jinan and Weifang protocols share: one month ahead, on an 80/10/10 split."""

from collections.abc import Callable

import numpy as np

from stationcast.core.errors import InputError
from stationcast.core.panel import Panel
from stationcast.run import folds, tuning
from stationcast.run.catalogue import Spec
from stationcast.run.folds import SCHEMES, Fold
from stationcast.run.settings import settings_of
from stationcast.studies import charts
from stationcast.studies.design import TEST, Drawing, Experiment, Setup, Trial, between

_TASK = "one month ahead"
_FEWEST_MONTHS = 60
_LEARNING_RATES = (0.001, 0.005, 0.01)


def presets(paper: str, names: str) -> Callable[[], dict[str, str]]:
    return lambda: {name: f"{paper}-{name.lower()}" for name in names.split()}


def select(series: Panel) -> Panel:
    seen = series.periods[~np.isnan(series.values[0])]
    if len(seen) < _FEWEST_MONTHS:
        raise InputError(f"it has {len(seen)} complete months, and the study needs {_FEWEST_MONTHS}")
    return between(series, seen[0], seen[-1])


def split(series: Panel) -> Fold:
    """The last tenth of the observed months to test on, and the tenth before it to validate on."""
    seen = np.flatnonzero(~np.isnan(series.values[0]))
    tenth, columns = round(len(seen) / 10), np.arange(len(series.periods))
    test, training = columns >= seen[-tenth], columns < seen[-2 * tenth]
    return Fold(TEST, test, training, ~test & ~training)


def trials(models: tuple[Spec, ...], series: tuple[Panel, ...]) -> list[Trial]:
    return [Trial(_TASK, models, one, split(one), in_sample=True) for one in series]


def comparison(setup: Setup, *figures: Drawing) -> Experiment:
    return Experiment(
        "scores",
        "The networks, one month ahead",
        "Each network learns from the first 80% of a variable's months. The next 10% are the validation "
        "period, and the last 10% the test period.",
        trials(setup.models + setup.added, setup.series),
        (charts.errors, *figures),
    )


def extras(setup: Setup) -> list[Experiment]:
    """The grid search and the cross-validation, if they were asked for."""
    return [make(setup) for make, asked in ((_grid, setup.grid), (_folds, setup.folds)) if asked]


def _grid(setup: Setup) -> Experiment:
    grid = {}
    for spec in setup.models:
        units = settings_of(spec.model)["units"]
        sizes = (-(-units // 2), units, 2 * units) if settings_of(spec.model)["layers"] else (units,)
        grid[spec.name] = tuning.candidates(spec, {"learning_rate": _LEARNING_RATES, "units": sizes})
    models = tuple(candidate.spec for candidates in grid.values() for candidate in candidates)
    return Experiment(
        "grid_scores",
        "Grid search",
        "Three learning rates, with half, all and twice the paper's units. Each network keeps the settings "
        "with the lowest RMSE in the validation period, so only the test period judges them fairly.",
        trials(models, setup.leading),
        grid=grid,
    )


def _folds(setup: Setup) -> Experiment:
    found = []
    for series in setup.leading:
        seen = ~np.isnan(series.values[0])
        for scheme in setup.schemes:
            forward = scheme == "forward"
            scored = seen & (np.cumsum(seen) > seen.sum() // 2) if forward else seen
            models = setup.models + tuple(spec for spec in setup.added if forward or folds.takes_parts(spec))
            found += [
                Trial(SCHEMES[scheme], models, series, fold)
                for fold in folds.folds(scored, setup.folds, scheme, setup.seed)
            ]
    return Experiment(
        "cross_validation",
        f"Cross-validation in {setup.folds} folds",
        "Blocked and random folds let a network learn from months after those it is scored on, so their "
        "scores are optimistic. Forward folds cover the later half of the record, and learn only from "
        "earlier months.",
        found,
    )
