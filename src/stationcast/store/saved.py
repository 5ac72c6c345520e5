"""Saved models: a zip file of one JSON manifest and NumPy arrays, with nothing in it that can be run."""

import io
import json
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from stationcast import __version__
from stationcast.core.calendar import PER_YEAR
from stationcast.core.errors import InputError
from stationcast.core.files import atomic
from stationcast.core.model import Fitted

FORMAT = "stationcast-model"
VERSION = 1
_MANIFEST = "model.json"
_KINDS = "biufU"  # booleans, numbers and text


def save(path: str | Path, fits: Sequence[Fitted]) -> None:
    """Write one fit for each group of stations, whole or not at all. Equal fits give equal bytes."""
    manifest = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": __version__,
        "fits": [
            {
                "model": fit.model,
                "settings": dict(fit.settings),
                "freq": fit.freq,
                "keys": fit.keys,
                "predictor_names": fit.predictor_names,
                "trained_through": int(fit.trained_through),
                "arrays": list(fit.params),
            }
            for fit in fits
        ],
    }
    with atomic(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(manifest))
        for group, fit in enumerate(fits):
            for name, values in fit.params.items():
                archive.writestr(zipfile.ZipInfo(f"{group}/{name}.npy"), _pack(fit.model, name, values))


def load(path: str | Path) -> list[Fitted]:
    """The fits that `save` wrote. Every entry's checksum is checked, and the arrays are read-only."""
    try:
        file = Path(path).open("rb")  # noqa: SIM115
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Give a file that 'stationcast fit' wrote.") from None
    try:
        with file, zipfile.ZipFile(file) as archive:
            entries = archive.infolist()
            # Nothing is compressed, so a file can never unpack to more than its own size.
            if any(entry.compress_type != zipfile.ZIP_STORED for entry in entries):
                raise ValueError("it has compressed entries")
            if sum(max(entry.file_size, entry.compress_size) for entry in entries) > file.seek(
                0, io.SEEK_END
            ):
                raise ValueError("its entries are larger than the file")
            manifest = json.loads(archive.read(_MANIFEST))
            if manifest["format"] != FORMAT:
                raise ValueError(f"its format is {manifest['format']!r}")
            if manifest["version"] != VERSION:
                raise InputError(
                    f"{path} has model format {manifest['version']}, and this release reads {VERSION}. "
                    "Upgrade stationcast, or fit the model again."
                )
            if not manifest["fits"]:
                raise ValueError("it holds no fit")
            return [_fitted(archive, group, record) for group, record in enumerate(manifest["fits"])]
    except InputError:
        raise
    except (zipfile.BadZipFile, EOFError, KeyError, OSError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} is damaged or is not a saved model ({error}). "
            "Restore it from a copy, or run 'stationcast fit' again."
        ) from None


def _fitted(archive: zipfile.ZipFile, group: int, record: dict[str, Any]) -> Fitted:
    if record["freq"] not in PER_YEAR:
        raise ValueError(f"its step is {record['freq']!r}")
    return Fitted(
        model=str(record["model"]),
        settings=dict(record["settings"]),
        freq=record["freq"],
        keys=tuple((str(station), str(variable)) for station, variable in record["keys"]),
        predictor_names=tuple(map(str, record["predictor_names"])),
        trained_through=int(record["trained_through"]),
        params={
            name: _unpack(archive.read(f"{group}/{name}.npy")) for name in dict.fromkeys(record["arrays"])
        },
    )


def _pack(model: str, name: str, values: np.ndarray) -> bytes:
    array = np.asarray(values, order="C")
    if array.dtype.kind not in _KINDS:
        raise InputError(
            f"{model} cannot be saved: its parameter {name!r} has type {array.dtype}. "
            "Let `fit` return arrays of numbers, booleans or text."
        )
    packed = io.BytesIO()
    np.lib.format.write_array(packed, array, version=(1, 0), allow_pickle=False)
    return packed.getvalue()


def _unpack(packed: bytes) -> np.ndarray:
    """A view of the bytes. `numpy.load` would first allocate whatever shape the header claims."""
    stream = io.BytesIO(packed)
    np.lib.format.read_magic(stream)
    shape, by_column, dtype = np.lib.format.read_array_header_1_0(stream)
    if dtype.kind not in _KINDS:
        raise ValueError(f"it has an array of type {dtype}")
    return np.frombuffer(packed, dtype, offset=stream.tell()).reshape(shape, order="F" if by_column else "C")
