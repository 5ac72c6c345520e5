"""Round trips, damaged files and limits."""

import contextlib
import datetime as dt
import gzip
import random
import subprocess
import sys
import zipfile

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from stationcast.api.reading import read, read_predictors
from stationcast.api.result import write_table
from stationcast.core.errors import InputError
from stationcast.readers.sources import Source
from tests.readers.samples import SAMPLES

NAMES = st.sampled_from(
    ["007", "7", "NA", "=1+1", "'=2", "-3.5,7", "@home", 'a "b"; c', "Köln", "济南", "O'Neil"]
)


@st.composite
def observations(draw):
    step = draw(st.sampled_from(["1d", "1mo"]))
    first = dt.date(draw(st.integers(1850, 2015)), draw(st.integers(1, 12)), 1)
    times = pl.date_range(first, dt.date(2025, 1, 1), step, eager=True).head(draw(st.integers(14, 30)))
    values = st.lists(st.integers(0, 300), min_size=len(times), max_size=len(times))
    parts = [
        pl.DataFrame(
            {"station": station, "variable": variable, "time": times, "value": pl.Series(draw(values)) / 8}
        )
        for station in draw(st.sets(NAMES, min_size=1, max_size=3))
        for variable in draw(st.sets(st.sampled_from(["tmean", "precip", "flow"]), min_size=1))
    ]
    return pl.concat(parts).sort("station", "variable", "time")


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(observations(), st.sampled_from([".csv", ".parquet", ".nc"]))
def test_what_we_write_we_read_back_unchanged(tmp_path_factory, table, suffix):
    path = tmp_path_factory.mktemp("trip") / f"out{suffix}"
    read(table).write(path)
    assert read(path).table.equals(table)


@settings(max_examples=80, derandomize=True, deadline=None, database=None)
@given(
    observations().filter(lambda table: "'=2" not in table["station"]),
    st.sampled_from([",", ";", "\t"]),
    st.sampled_from(["%Y-%m-%d", "%d.%m.%Y", "%d %B %Y", "%Y%m%d", "%b %d, %Y", "%Y/%m/%d 00:00"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["", "Readings, checked\n\n", "# exported 2021-05-06\n"]),
    st.booleans(),
    st.booleans(),
)
def test_a_table_is_the_same_however_it_is_saved(table, separator, dates, encoding, title, wide, comma):
    shaped = table.pivot("variable", index=["station", "time"], values="value") if wide else table
    shaped = shaped.sample(fraction=1, shuffle=True, seed=0).rename({"station": "STATION", "time": "Date"})
    text = shaped.write_csv(separator=separator, date_format=dates, decimal_comma=comma, float_precision=4)
    assert read(Source("a.csv", (title + text).encode(encoding))).table.equals(table)


OWN = {
    "wide.csv": "Rain\nstation;Jahr;Monat;Tag;Zeit;tmax (°F);rain (mm)\n"
    "A;2020;Jan;1;10:00;51,5;0\nA;2020;Jan;2;10:00;;T\n",
    "grid.csv": "Rainfall\nPlace,Year,Jan,Feb,Mar,Total\nA,2019,1,2,3,6\nA,2020,4,5,6,15\n",
    "long.csv": "station,variable,time,value\nA,tmean,13/01/20 10:00Z,1\nA,tmean,14/01/20 10:00Z,2\n",
    "index.data": "2019 2020\n2019" + " 0.5" * 12 + "\n2020" + " -99.9" * 12 + "\n-99.9\nONI from CPC\n",
    "model.csv": "issued,lead,station,tmean\n2020-01,1,A,3\n2020-01,2,A,4\n",
}
PIECES = [
    *',;\t\n"- .:/09\0é',
    "",
    "1e999",
    "nan",
    "99999999999999999999",
    "date",
    "Jan",
    "²",
    "٣",
    "(",
    "2020",
]


def damaged(text, chance):
    for _ in range(chance.randint(1, 4)):
        at = chance.randrange(len(text) + 1)
        piece = chance.choice([*PIECES, text[at // 2 : at // 2 + 20]])
        text = text[:at] + piece + text[at + chance.choice([0, 1, 1, 5, 40]) :]
    return text.encode()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", [*SAMPLES, *OWN])
def test_damaged_files_end_in_values_or_a_clear_error(name):
    chance = random.Random(name)
    for _ in range(40):
        source = Source(name, damaged(OWN.get(name) or SAMPLES[name][0], chance))
        with contextlib.suppress(InputError):
            assert read(source).table["value"].is_finite().all()
        if name in OWN:
            with contextlib.suppress(InputError):
                read_predictors(source)


def test_damaged_binary_files_end_in_a_clear_error(tmp_path):
    table = read(Source("a.txt", SAMPLES["knmi.txt"][0].encode()))
    for suffix in ("parquet", "nc"):
        table.write(tmp_path / f"a.{suffix}")
    table.table.write_excel(tmp_path / "a.xlsx")
    (tmp_path / "a.gz").write_bytes(gzip.compress(table.table.write_csv().encode()))
    for path in tmp_path.iterdir():
        path.write_bytes(path.read_bytes()[:-60])
        with pytest.raises(InputError, match=path.name):
            read(path)


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap is Linux's")
def test_limits_refuse_under_a_memory_cap(tmp_path):
    zeros = gzip.compress(bytes(2**24)) * 256
    (tmp_path / "bomb.gz").write_bytes(zeros)
    with zipfile.ZipFile(tmp_path / "nested.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.gz", zeros)
    (tmp_path / "wide.csv").write_text("date" + ",a" * 500_000 + "\n2020-01-01" + ",1" * 500_000)
    (tmp_path / "span.csv").write_text(
        "station,date,rain\n"
        + "".join(
            f"{n},{year}-01-0{day},1\n" for n in range(5000) for year in (1700, 1701, 2020) for day in "12"
        )
    )
    with xlsxwriter.Workbook(tmp_path / "far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "date")
        sheet.write("XFD1048576", 1)
    script = """
import pathlib, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
import stationcast
for path in pathlib.Path(sys.argv[1]).iterdir():
    try:
        stationcast.read(path).panel
    except stationcast.InputError as error:
        print("limit" in str(error))
"""
    done = subprocess.run(
        [sys.executable, "-c", script, tmp_path], capture_output=True, text=True, check=False
    )
    assert done.stdout.split() == ["True"] * 5, done.stderr


def test_text_is_never_written_as_a_formula(tmp_path):
    write_table(pl.DataFrame({"=a": ["=1+1", "-x", "@b", "ok"], "n": [-1, 2, 3, 4]}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().split() == ["'=a,n", "'=1+1,-1", "'-x,2", "'@b,3", "ok,4"]


def test_convert_leaves_nothing_behind_on_bad_input(cli, saved, tmp_path):
    out = tmp_path / "out" / "clean.csv"
    done = cli("convert", saved("date,value\n2020-01,50\n"), "-o", out, status=2)
    assert "--variable" in done.stderr
    assert not out.parent.exists()
    assert ".parquet" in cli("convert", "absent.csv", "-o", "out.xls", status=2).stderr
    done = cli(
        "convert", tmp_path / "site.csv", "-o", out, "--variable", "tmax", "--units", "degF", "--station", "A"
    )
    assert "Converted tmax from degF" in done.stderr
    assert out.read_text() == "station,variable,time,value\nA,tmax,2020-01-01,10.0\n"


def test_the_default_path_loads_no_heavy_library(saved):
    script = "import sys, stationcast; stationcast.read(sys.argv[1:]).panel; print(*sys.modules)"
    path = saved(SAMPLES["metoffice.txt"][0])
    read(path).write(path.with_suffix(".parquet"))
    loaded = subprocess.check_output(
        [sys.executable, "-c", script, path, path.with_suffix(".parquet")], text=True
    )
    assert not {"pandas", "scipy", "xarray", "pyarrow", "charset_normalizer", "fastexcel"} & set(
        loaded.split()
    )
