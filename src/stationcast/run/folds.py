"""Dividing a record into periods to learn from and periods to score."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stationcast.core.errors import InputError
from stationcast.core.model import Fitted
from stationcast.core.panel import Panel
from stationcast.run.catalogue import Spec
from stationcast.run.fitting import wavelet_window
from stationcast.run.settings import configure, settings_of

SCHEMES = {"forward": "forward", "blocked": "blocked (optimistic)", "random": "random (optimistic)"}
"""Each scheme with its label in tables. All but the first learn from periods later than those scored."""
MOST_FOLDS = 50


@dataclass(frozen=True, eq=False)
class Fold:
    """Masks over a panel's periods. Without `validation`, a network sets aside the end of `training`."""

    name: str
    test: np.ndarray
    training: np.ndarray
    validation: np.ndarray | None = None
    optimistic: bool = False

    def cut(self, panel: Panel) -> int:
        """The period before the first that is scored."""
        return panel.start + int(self.test.argmax()) - 1


def check(count: int, scheme: str) -> None:
    if scheme not in SCHEMES:
        raise InputError(f"There is no scheme {scheme!r}. Choose from: {', '.join(SCHEMES)}.")
    if not 2 <= count <= MOST_FOLDS:
        raise InputError(f"folds is {count}. Give 2 to {MOST_FOLDS}.")


def folds(scored: np.ndarray, count: int, scheme: str, seed: int = 0) -> list[Fold]:
    """Even shares of the periods in the mask `scored`, each of which is tested once.

    A forward fold learns from the periods before it, and the others from all outside it. Forward and blocked
    folds are runs in time.
    """
    check(count, scheme)
    columns, every = np.flatnonzero(scored), np.arange(len(scored))
    if len(columns) < 2 * count:
        raise InputError(
            f"{len(columns)} periods can be scored, which is too few for {count} folds. "
            "Give fewer folds or a longer record."
        )
    if scheme == "random":
        columns = np.random.default_rng(seed).permutation(columns)
    found = []
    for number, share in enumerate(np.array_split(columns, count), 1):
        test = np.isin(every, share)
        training = every < share[0] if scheme == "forward" else ~test
        found.append(Fold(f"fold {number}", test, training, optimistic=scheme != "forward"))
    return found


def takes_parts(spec: Spec) -> bool:
    """Whether a model learns from separate windows, so that any pattern of targets can be held out."""
    return hasattr(spec.model, "fit_parts")


def fit_parts(spec: Spec, panel: Panel, fold: Fold, horizon: int = 1) -> Fitted:
    """Fit a model that `takes_parts` to a fold. It sees nothing after its last period to learn from."""
    model: Any = spec.model
    known = fold.training if fold.validation is None else fold.training | fold.validation
    past = panel.history(panel.start + int(np.flatnonzero(known)[-1]))
    columns = past.periods - panel.start
    training = fold.training[columns]
    if fold.validation is None:
        training, validation = model.split(past, training)
    else:
        validation = fold.validation[columns]
    changes = {"leads": model.leads or horizon}
    if spec.auto_window:
        changes["window"] = wavelet_window(replace(past, values=np.where(training, past.values, np.nan)))
    model = configure(model, changes)
    params = model.fit_parts(past, training, validation)
    return Fitted(spec.name, settings_of(model), past.freq, tuple(past.keys), (), past.origin, params)
