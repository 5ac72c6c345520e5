"""Every model by name. A new one costs one line here."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stationcast.core.errors import InputError, installed, require
from stationcast.run.settings import configure, named

if TYPE_CHECKING:
    from stationcast.core.model import Model


@dataclass(frozen=True)
class Entry:
    """`target` is 'module:name' under `stationcast.models`: a model, its class, or a table of models."""

    target: str
    summary: str
    extra: str = ""

    @property
    def extras(self) -> tuple[str, ...]:
        return (self.extra,) if self.extra else ()

    @property
    def usable(self) -> bool:
        return all(map(installed, self.extras))


def _network(summary: str) -> Entry:
    return Entry("nets.presets:PRESETS", summary, "nets")


def _presets(paper: str, names: str) -> dict[str, Entry]:
    summary = f"with the settings and training of the {paper.title()} paper"
    return {f"{paper}-{name}": _network(f"{name.upper()} {summary}") for name in names.split()}


CATALOGUE = {
    "auto": Entry("auto:Auto", "The default: drifting normals, persistence, neighbours and predictors"),
    "ensemble": Entry(
        "ensemble:ENSEMBLE", "auto and networks, weighted by past errors and recalibrated", "nets"
    ),
    "climatology": Entry("baselines:Climatology", "The same time of year in the last 30 years"),
    "trend": Entry("baselines:Trend", "The yearly cycle plus a straight line"),
    "persistence": Entry("baselines:Persistence", "The yearly cycle plus the last anomaly, damped"),
    "seasonal-naive": Entry("baselines:SeasonalNaive", "Last year's value"),
    "arima": Entry("statistical.arima:Arima", "ARIMA with fixed or automatic orders", "stats"),
    "sarima": Entry("statistical.arima:Sarima", "Seasonal ARIMA with fixed or automatic orders", "stats"),
    "ets": Entry("statistical.ets:Ets", "Exponential smoothing", "stats"),
    "ann": _network("Feed-forward network"),
    "rnn": _network("Plain recurrent network"),
    "gru": _network("Gated recurrent units"),
    "lstm": _network("Long short-term memory"),
    "cnn": _network("Convolutional network"),
    "cnn-gru": _network("Convolutions, then GRU"),
    "cnn-lstm": _network("Convolutions, then LSTM"),
    "cnn-lstm-gru": _network("Convolutions, then LSTM, then GRU"),
    "bilstm": _network("LSTM that reads its window both ways"),
    "bigru": _network("GRU that reads its window both ways"),
    "attention": _network("Recurrent network with attention over its window"),
    "transformer": _network("A small transformer"),
    **_presets("jinan", "ann rnn lstm cnn cnn-lstm"),
    **_presets("weifang", "ann rnn cnn gru lstm cnn-gru cnn-lstm cnn-lstm-gru"),
    **_presets("delhi", "lstm cnn-lstm"),
    "chronos-2": Entry("chronos:Chronos", "Amazon's pretrained model, from Hugging Face", "chronos"),
}

WRAPPERS = {
    name: Entry("wrappers:WRAPPERS", summary, extra)
    for name, summary, extra in [
        ("wavelet", "Forecasts wavelet components apart", "stats"),
        ("emd", "Forecasts empirical modes apart", "stats"),
        ("ceemd", "Forecasts complementary ensemble empirical modes apart", "stats"),
        ("tvf-emd", "Forecasts time-varying-filter empirical modes apart", "stats"),
        ("residual", "Corrects a model by its own recent errors", ""),
        ("transfer", "Carries what long records teach to short ones", ""),
    ]
}


@dataclass(frozen=True)
class Spec:
    """A model under the name that was asked for.

    `extras` are those that it needs. With `auto_window`, each fit sets the window from the wavelet peak of
    its own past.
    """

    name: str
    model: "Model"
    extras: tuple[str, ...] = ()
    auto_window: bool = False

    @property
    def light(self) -> bool:
        """Whether it is quicker to run than a worker process is to start."""
        return not self.extras

    def require_extras(self) -> None:
        """A cluster's worker may lack what its driver has."""
        for extra in self.extras:
            require(extra, f"The model {self.name}")


def model(which: "str | Model | Spec", /, **settings: Any) -> Spec:
    """A model with changed settings.

    `which` is a catalogue name, 'wrapper+name', 'package.module:name' or an object with `fit` and `forecast`.
    `seed`, `leads` and `window` also reach any wrapped models, and `window='auto'` follows the wavelet peak.
    """
    if isinstance(which, str):
        spec = _by_name(which.strip())
    elif isinstance(which, Spec):
        spec = which
    else:
        own = _checked(which, repr(which))
        spec = Spec(type(own).__name__, own)
    changes: dict[str, Any] = {}
    for setting, value in settings.items():
        names = named(spec.model, setting) if setting in ("seed", "leads", "window") else []
        if setting == "window" and value == "auto" and names:
            spec = replace(spec, auto_window=True)
        elif names or setting != "seed":  # a model without randomness needs no seed
            changes |= dict.fromkeys(names or [setting], value)
    return replace(spec, model=configure(spec.model, changes))


def several(which: "list[str | Model | Spec]", settings: Mapping[str, Any]) -> tuple[Spec, ...]:
    """Models that share settings. Each takes those it has, and 'lstm.window' is for that model alone."""
    specs = list({spec.name: spec for spec in map(model, which)}.values())
    if len(specs) < len(which):
        raise InputError("A model is named twice. Name each once.")
    for setting, value in settings.items():
        owner, _, own = setting.partition(".")
        if any(spec.name == owner for spec in specs):
            specs = [model(spec, **{own: value}) if spec.name == owner else spec for spec in specs]
            continue
        takers = [spec for spec in specs if named(spec.model, setting.rpartition(".")[2])] or specs[:1]
        specs = [model(spec, **{setting: value}) if spec in takers else spec for spec in specs]
    return tuple(specs)


def in_catalogue(name: str) -> bool:
    """Whether a name can be run without importing anything of the user's."""
    *wrappers, base = name.split("+")
    return base in CATALOGUE and all(wrapper in WRAPPERS for wrapper in wrappers)


def _by_name(name: str) -> Spec:
    wrapper, plus, base = name.partition("+")
    if plus:
        inner = _by_name(base)
        return Spec(name, _load(wrapper, WRAPPERS)(inner.model), (*inner.extras, *WRAPPERS[wrapper].extras))
    if ":" in name:
        return Spec(name, _checked(_users(name), name))
    if name in WRAPPERS:
        return replace(_by_name(f"{name}+auto"), name=name)
    return Spec(name, _checked(_load(name, CATALOGUE), name), CATALOGUE[name].extras)


def _load(name: str, table: Mapping[str, Entry]) -> Any:
    if name not in table:
        close = get_close_matches(name.lower(), table, 1)
        hint = f"Did you mean {close[0]}? " if close else ""
        raise InputError(f"There is no model {name!r}. {hint}`stationcast models` lists them.")
    entry = table[name]
    if entry.extra:
        require(entry.extra, f"The model {name}")
    module, _, attribute = entry.target.partition(":")
    found = getattr(import_module(f"stationcast.models.{module}"), attribute)
    return found[name] if isinstance(found, Mapping) else found


def _users(name: str) -> Any:
    module, _, attribute = name.partition(":")
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        return getattr(import_module(module), attribute)
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        raise InputError(
            f"Cannot load the model {name!r}: {error}. Write it as package.module:name."
        ) from error


def _checked(found: Any, name: str) -> "Model":
    found = found() if isinstance(found, type) else found
    if not (hasattr(found, "fit") and hasattr(found, "forecast")):
        raise InputError(f"{name} is not a model: it needs fit(past) and forecast(params, past, horizon).")
    return found
