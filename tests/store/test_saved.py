import io
import json
import pickle
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import stationcast
from stationcast.core.errors import InputError
from stationcast.core.model import Fitted
from stationcast.store import saved

PARAMS = {
    "a/weights": np.arange(6, dtype=np.float32).reshape(2, 3).T,
    "origin": np.array(7),
    "scalar": np.float64(np.nan),
    "empty": np.empty((0, 4)),
    "flags": np.array([True, False]),
    "shared/../température": np.array(["ok", "济南"]),
    "blank": np.array([""]),
}
FIT = Fitted("auto", {"units": 3, "rate": None}, "monthly", (("济南", "tmean"),), ("nao",), 500, PARAMS)


@pytest.fixture
def path(tmp_path):
    saved.save(tmp_path / "a.model", [FIT, replace(FIT, keys=(("b", "precip"),), params={})])
    return tmp_path / "a.model"


def rewrite(path, changes, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()} | changes
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in entries.items():
            archive.writestr(name, content)


@pytest.mark.parametrize("name", ["auto", "cnn-lstm-gru", "jinan-cnn-lstm"])
def test_a_file_of_format_1_still_gives_its_forecast(name):
    folder = Path(__file__).with_name("format1")
    expected = pl.read_csv(folder / "expected.csv").filter(model=name)
    found = stationcast.forecast(
        folder / "record.csv", load=folder / f"{name}.model", horizon=3, verify=False
    )
    assert_frame_equal(found.table.select(expected.columns), expected, check_dtypes=False, abs_tol=2e-3)


def test_a_fit_comes_back_as_it_was(path):
    first, second = saved.load(path)
    assert vars(first) | {"params": 0} == vars(FIT) | {"params": 0}
    assert (second.keys, second.params) == ((("b", "precip"),), {})
    assert list(first.params) == list(PARAMS)
    for name, array in PARAMS.items():
        np.testing.assert_array_equal(first.params[name], array, strict=True)


def test_numpy_can_open_it_and_equal_fits_give_equal_bytes(path):
    with np.load(path, allow_pickle=False) as arrays:
        assert arrays["0/origin"] == 7
    saved.save(path.with_name("b"), saved.load(path))
    assert path.with_name("b").read_bytes() == path.read_bytes()


def test_a_failed_save_leaves_the_old_file(path):
    before = path.read_bytes()
    with pytest.raises(InputError, match="'bad' has type object"):
        saved.save(path, [replace(FIT, params={"bad": np.array([{}])})])
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_any_changed_byte_or_cut_is_refused_or_harmless(path):
    whole = path.read_bytes()
    flipped = [whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :] for at in range(0, len(whole), 2)]
    refused = 0
    for damaged in flipped + [whole[:at] for at in range(0, len(whole), 50)]:
        path.write_bytes(damaged)
        try:
            found = saved.load(path)[0]
        except InputError as error:
            assert f"{path} is damaged" in str(error)
            refused += 1
        else:  # a field that nothing reads, such as an entry's date
            np.testing.assert_equal(vars(found), vars(FIT))
    assert refused > len(flipped) / 2


def test_other_files_are_refused(path):
    with pytest.raises(InputError, match="No such file"):
        saved.load(path.with_name("absent"))
    path.write_bytes(pickle.dumps(FIT))
    with pytest.raises(InputError, match="not a saved model"):
        saved.load(path)


def test_a_later_format_asks_for_an_upgrade(path):
    rewrite(path, {"model.json": json.dumps({"format": saved.FORMAT, "version": 2})})
    with pytest.raises(InputError, match=r"format 2.*Upgrade"):
        saved.load(path)


@pytest.mark.parametrize("header", [{"descr": "|O", "shape": (1,)}, {"descr": "<f8", "shape": (10**12,)}])
def test_an_array_of_objects_or_of_a_false_size_is_refused(path, header):
    packed = io.BytesIO()
    np.lib.format.write_array_header_1_0(packed, header | {"fortran_order": False})
    rewrite(path, {"0/origin.npy": packed.getvalue() + bytes(8)})
    with pytest.raises(InputError, match="damaged"):
        saved.load(path)


def test_nothing_is_decompressed(path):
    rewrite(path, {}, zipfile.ZIP_DEFLATED)
    with pytest.raises(InputError, match="compressed"):
        saved.load(path)
