import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr

import stationcast
from stationcast.api.reading import read
from stationcast.api.result import TableResult
from stationcast.core.errors import AmbiguousInputError, InputError
from stationcast.testing import sample_panel


def test_noleap_kelvin_and_fluxes(tmp_path):
    time = ("time", [58, 59], {"units": "days since 2020-01-01", "calendar": "noleap"})
    dims = ("site", "time")
    xr.Dataset(
        {
            "a": (
                dims,
                [[283.15, np.nan]],
                {"units": "K", "standard_name": "air_temperature", "cell_methods": "time: maximum"},
            ),
            "pr": (dims, [[0, 2 / 86400]], {"units": "kg m-2 s-1"}),
            "hurs": (dims, [[0.5, 0.75]], {"units": "1"}),
        },
        {"time": time, "site": np.array([b"007"])},
    ).to_netcdf(tmp_path / "a.nc", format="NETCDF3_CLASSIC")
    last, first = dt.date(2020, 2, 28), dt.date(2020, 3, 1)
    assert read(tmp_path / "a.nc").table.rows() == [
        ("007", "precip", last, 0),
        ("007", "precip", first, 2),
        ("007", "rh", last, 50),
        ("007", "rh", first, 75),
        ("007", "tmax", last, 10),
    ]


def test_a_grid_needs_points_inside_it():
    coords = {
        "time": pd.date_range("2020-01-16", periods=2, freq="31D"),
        "lat": [50.0, 51],
        "lon": [358.0, 359, 0],
    }
    grid = xr.DataArray(np.arange(12.0).reshape(2, 2, 3), coords, name="pr", attrs={"units": "mm/day"})
    with pytest.raises(AmbiguousInputError, match="--point"):
        read(grid)
    with pytest.raises(InputError, match="outside its grid"):
        read(grid, points=[(10, 10)])
    found = read(grid, points=["50.9,-1.2"])
    assert found.table["value"].to_list() == [4 * 31, 10 * 29]
    assert found.positions.rows() == [("51,359", None, 51, 359)]


@pytest.mark.parametrize(
    "index",
    [("station", [2, 1], {"sample_dimension": "obs"}), ("obs", [0, 0, 1], {"instance_dimension": "station"})],
)
def test_ragged_layouts(index):
    found = xr.Dataset(
        {
            "tas": ("obs", [1.0, 2, 3], {"units": "degC"}),
            "time": ("obs", pd.to_datetime(["2020-01-01", "2020-01-02", "2020-01-01"])),
            "label": ("station", ["A", "B"], {"cf_role": "timeseries_id"}),
            "index": index,
        }
    )
    assert read(found).table.select("station", "value").rows() == [("A", 1), ("A", 2), ("B", 3)]


def test_a_period_stamped_at_its_end_is_placed_by_its_bounds():
    edges = pd.date_range("2020-01-01", periods=4, freq="MS")
    found = xr.Dataset(
        {"tas": ("time", [1.0, 2, 3]), "edges": (("time", "side"), np.stack([edges[:-1], edges[1:]], 1))},
        {"time": ("time", edges[1:], {"bounds": "edges"})},
    )
    assert read(found).table["time"].to_list() == list(edges[:-1].date)


def test_observations_are_written_with_cf_attributes(tmp_path):
    table = pl.DataFrame({"date": ["2020-01", "2020-03"], "lat": 50, "lon": 1, "rain": [1, 2], "a/b": [3, 4]})
    read(table).write(tmp_path / "a.nc")
    with xr.open_dataset(tmp_path / "a.nc") as found:
        np.testing.assert_array_equal(found["precip"], [[1, np.nan, 2]])
        assert (found["precip"].units, found["precip"].cell_methods) == ("mm", "time: sum")
        assert (found.featureType, found["station"].cf_role, found["lat"].item()) == (
            "timeSeries",
            "timeseries_id",
            50,
        )
    assert set(read(tmp_path / "a.nc").table["variable"]) == {"precip", "a/b"}


def test_hindcasts_become_arrays_over_origin_and_lead(tmp_path):
    months = [dt.date(2020, month, 1) for month in (1, 2, 3, 4)]
    rows = [
        ("A", "precip", "auto", months[o], months[o + lead], lead, o + lead / 10, "ok")
        for o, lead in ((0, 1), (0, 2), (1, 1))
    ]
    names = ["station", "variable", "model", "origin", "time", "lead", "mean", "status"]
    result = TableResult(pl.DataFrame(rows, names, orient="row"))
    result.write(tmp_path / "a.nc")
    with xr.open_dataset(tmp_path / "a.nc") as found:
        np.testing.assert_array_equal(found["mean"].squeeze(), [[0.1, 0.2], [1.1, np.nan]])
        assert found["status"].squeeze().values.tolist() == [["ok", "ok"], ["ok", ""]]
        assert found["time"].sel(origin="2020-02-01", lead=1) == np.datetime64("2020-03-01")
    assert result.to_pandas()["mean"].tolist() == [0.1, 0.2, 1.1]


def test_a_long_table_turned_into_xarray_by_pandas():
    table = sample_panel().to_table()
    cube = table.to_pandas().set_index(["station", "variable", "time"]).to_xarray()
    assert stationcast.read(cube).table.rows() == stationcast.read(table).table.rows()
