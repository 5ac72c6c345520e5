"""From a weather station's file, or a live sensor feed, to a verified climate outlook."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Imported on first use, so that `stationcast --help` loads no numerical library.
# Editors and type checkers read the same names from __init__.pyi.
_PUBLIC = {
    "read": "api.reading",
    "fetch": "api.fetching",
    "forecast": "api.forecasting",
    "backtest": "api.backtesting",
    "fit": "api.fitting",
    "analyze": "api.analyzing",
    "study": "studies.running",
    "cross_validate": "api.tuning",
    "grid_search": "api.tuning",
    "model": "run.catalogue",
    "Forecast": "core.forecast",
    "History": "core.panel",
    "InputError": "core.errors",
    "AmbiguousInputError": "core.errors",
}
__all__ = list(_PUBLIC)


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_PUBLIC[name]}"), name)


def __dir__() -> list[str]:
    return __all__
