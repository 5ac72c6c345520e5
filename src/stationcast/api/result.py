"""What every result can do: turn into other frames, show itself and write itself."""

from collections.abc import Mapping
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from stationcast.core.errors import InputError, require
from stationcast.core.files import atomic

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

SUFFIXES = (".csv", ".parquet", ".nc")

# A quote mark in front keeps text from running as a formula. Text that already has such marks gets one
# more, so that reading takes exactly one off.
_FORMULA = r"^('*[=+\-@\t\r])"


def check_output(path: str | Path) -> None:
    """Stop now, before long work, if a table could not be written to `path`."""
    path = Path(path)
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"Cannot write {path}: end its name with {', '.join(SUFFIXES[:-1])} or .nc.")
    if path.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder.")
    if path.suffix.lower() == ".nc":
        require("netcdf", "Writing NetCDF")


def write_table(table: pl.DataFrame, path: str | Path) -> None:
    """Write any table as a result is written."""
    TableResult(table).write(path)


def write_tables(tables: Mapping[str, pl.DataFrame], folder: Path) -> None:
    """Write tables for people to read, as NAME.csv with eight significant figures."""
    for name, table in tables.items():
        write_table(table.with_columns(pl.col(pl.Float64).round_sig_figs(8)), folder / f"{name}.csv")


def _inert(table: pl.DataFrame) -> pl.DataFrame:
    texts = [
        column.cast(pl.String)
        for column in table
        if isinstance(column.dtype, pl.String | pl.Categorical | pl.Enum)
    ]
    risky = [text for text in texts if text.unique().str.contains(_FORMULA).any()]
    names = pl.Series(table.columns, dtype=pl.String).str.replace(_FORMULA, "'$1")
    safe = table.with_columns(text.str.replace(_FORMULA, "'$1") for text in risky)
    return safe.rename(dict(zip(table.columns, names, strict=True)))


class Tabular:
    """A result whose content is the long `table`."""

    table: pl.DataFrame

    def to_polars(self) -> pl.DataFrame:
        return self.table

    def to_pandas(self) -> "pd.DataFrame":
        """Dates become datetime64. Needs pandas, but not pyarrow."""
        import pandas as pd

        return pd.DataFrame({column.name: column.to_numpy(writable=True) for column in self.table})

    def to_xarray(self) -> "xr.Dataset":
        """A CF dataset: each column over station, variable, model, origin and lead, as far as it has them."""
        require("netcdf", "to_xarray")
        from stationcast.readers.formats.cf import dataset

        return dataset(self.table)

    def write(self, path: str | Path) -> None:
        """Write CSV, Parquet or CF NetCDF, by the suffix. The file is whole or absent."""
        check_output(path)
        with atomic(path) as scratch:
            match scratch.suffix.lower():
                case ".parquet":
                    self.table.write_parquet(scratch)
                case ".nc":
                    from stationcast.readers.formats.cf import save

                    save(self.to_xarray(), scratch)
                case _:
                    _inert(self.table).write_csv(scratch)

    def _repr_html_(self) -> str:
        """The notebook view. The notes come with it, since Python has no other place that shows them."""
        notes = "".join(f"<li>{escape(note)}</li>" for note in getattr(self, "notes", ()))
        return f"{self._tables_html()}<ul>{notes}</ul>"

    def _tables_html(self) -> str:
        return self.table._repr_html_()


@dataclass(frozen=True, eq=False)
class TableResult(Tabular):
    table: pl.DataFrame
