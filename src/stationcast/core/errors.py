"""Errors that a user can mend. The command line prints them without a traceback and exits with 2."""

from importlib.util import find_spec

# One module that each extra brings.
_EXTRAS = {
    "chronos": "chronos",
    "netcdf": "xarray",
    "nets": "equinox",
    "spark": "pyspark",
    "stats": "statsforecast",
    "stream": "deltalake",
    "web": "fastapi",
}


class InputError(ValueError):
    """Bad input. The message gives the file, the place, what was found and the remedy."""


class AmbiguousInputError(InputError):
    """Input with more than one reading. `option` settles it, with one of `choices` where those are known."""

    def __init__(self, message: str, option: str = "", choices: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.option = option
        self.choices = choices


def installed(extra: str) -> bool:
    return find_spec(_EXTRAS[extra]) is not None


def require(extra: str, purpose: str) -> None:
    """Stop with the install command unless `extra` is installed."""
    if not installed(extra):
        raise InputError(f"{purpose} needs the '{extra}' extra. Run: pip install \"stationcast[{extra}]\"")


class NoValuesError(InputError):
    """Input that was read, but holds none of the values asked for."""


class NoTableError(InputError):
    """A file or sheet without dated values. In a folder, archive or workbook it is passed over."""
