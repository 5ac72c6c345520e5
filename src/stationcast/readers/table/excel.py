"""The visible sheets of a workbook, as text."""

import io
import re
import zipfile
from collections.abc import Iterator

import polars as pl

from stationcast.core.errors import AmbiguousInputError, InputError

MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
MAX_CELLS = 50_000_000


def worksheets(data: bytes, only: str | None) -> Iterator[tuple[str, pl.DataFrame]]:
    import fastexcel

    try:
        if data.startswith(MAGIC[0]):
            _check_extent(data)
        book = fastexcel.read_excel(data)
        names = [name for name in book.sheet_names if only is None or name.casefold() == only.casefold()]
        if not names:
            message = f"it has no sheet {only!r}. Pass --sheet with one of {', '.join(book.sheet_names)}."
            raise AmbiguousInputError(message, "sheet", tuple(book.sheet_names))
        for name in names:
            sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            if sheet.width and (only or sheet.visible == "visible"):
                yield name, sheet.to_polars()
    except (fastexcel.FastExcelError, zipfile.BadZipFile) as error:
        raise InputError(
            f"it is not a sound workbook ({str(error).splitlines()[0]}). Save it again."
        ) from None


def _check_extent(data: bytes) -> None:
    """A sheet is loaded as a full rectangle, so one stray cell far away could take all the memory."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        for name in filter(re.compile(r"xl/worksheets/[^/]+\.xml").fullmatch, archive.namelist()):
            xml = archive.read(name)
            if not re.search(rb'r="[A-Z](?:[A-Z]|\d{7})', xml):  # 26 columns of a million rows are allowed
                continue
            # A cell that is only styled closes itself, and takes no room.
            height = max(map(int, set(re.findall(rb'r="[A-Z]+(\d{1,9})"[^>/]*>', xml))), default=0)
            columns = set(re.findall(rb'r="([A-Z]{1,3})\d+"[^>/]*>', xml))
            width = max(
                (sum((c - 64) * 26**n for n, c in enumerate(one[::-1])) for one in columns), default=0
            )
            if width * height > MAX_CELLS:
                raise InputError(
                    f"a sheet spans {height:,} rows by {width:,} columns, past the limit of "
                    f"{MAX_CELLS:,} cells. Delete stray cells far from the table, or save it as CSV."
                )
