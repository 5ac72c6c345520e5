"""Anyone's own table."""

import datetime as dt
import io

import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from stationcast.api.reading import read
from stationcast.core.errors import AmbiguousInputError, InputError
from stationcast.readers import headings
from stationcast.readers.table import sheets
from tests.readers.samples import MONTHS, held

RAIN = held("site", MONTHS, precip=[1.5, 0, 1234.5])
TWO = held("A", MONTHS, precip=[1, 2, 3]) | held("007", MONTHS, precip=[4, 5, 6])
YEAR = "Jan,Feb,Mar,Apr,May,Jun,Jul,Aug,Sep,Oct,Nov,Dec"


@pytest.mark.parametrize(
    "text",
    [
        "date,precip\n2020-01,1.5\n2020-02,0\n2020-03,1234.5\n",
        "Gauge report, 2020\nHeight,1850\n\n DATE , RAINFALL (MM) \n2020-01-01,1.5\n\n,\n2020-02-01,T\n"
        '2020-03-01,"1,234.5"\nTotal,1236\nSource: the office\n',
        "sep=;\nJahr;Monat;Niederschlag [mm]\n2020;Januar;1,5\n;Februar;0\n;März;1.234,5\n;Summe;1236\n",
        "Année\tMois\tPrécipitations (mm)\n2020\tjanv.\t1,5\n2020\tfévr.\t0\n2020\tmars\t1\u202f234,5\n",
        "fecha|lluvia\n31/01/2020|1.5\n29/02/2020|0\n31/03/2020|1234.5\n",
        "data;chuva\njaneiro de 2020;1,5 mm\nfevereiro de 2020;0 mm\nmarço de 2020;1234,5 mm\n",
        "日期,降水量（毫米）\n2020年1月,1.5\n2020年2月,微量\n2020年3月,１２３４.５\n",
        "month,rain_cm\nJan-20,0.15\nFeb-20,0\nMar-20,123.45\n",
        'when,Rain\n"January 15, 2020",1.5\n"February 15th, 2020",0\n15 Mar 2020,1234.5\n',
        "time,rain\n,mm\n202001,1.5\n202002,0\n202003,1234.5\n",
        "date,rain\n43831,1.5\n43862,0\n43891,1234.5\n",
        ",date,rain,Remarks\n0,2020/1/1,1.5,ok\n1,2020/2/1,0,dry\n2,2020/3/1,1234.5,\n",
        "date,weather,rain\n2020-01,sun,1.5\n2020-02,fog,0\n2020-03,sun,1234.5\n",
        "year month rain\n2020 1 1.5\n2020  2   0\n2020 3 1234.5\n",
        "date,rain\r2020-03,1234.5\r2020-01,1.5\rdate,rain\r2020-02,0\r2020-04,-9999\r2020-05,n/a\r2020-06,#N/A",
        f"Monthly rainfall (mm)\nYEAR,{YEAR},ANNUAL,Jan-Feb\n"
        f"2020,1.5,0,1234.5{',NA' * 9},1236,1.5\nMean,1.5,0\n",
        f"Rainfall\nYear,{','.join(map(str, range(1, 13)))}\n2020,1.5,0,1234.5{',' * 9}\n",
        "Precipitation\nMonth,2020,2021\nJan,1.5,\nFeb,0,\nMar,1234.5,\nTotal,1236,\n",
        "date,element,value,unit\n2020-01,PRCP,1.5,mm\n2020-02,Rainfall,0,inch\n2020-03,prcp,123.45,cm\n",
        "Date,Year,Month,Rain,QRain\n1-Jan-20,2020,January,1.5,1\n1-Feb-20,2020,February,0,1\n"
        "1-Mar-20,2020,March,1234.5,1\n",
        "Period,Rain\n01/2020,1.5\n02/2020,0\n03/2020,1234.5\n",
        "Rainfall\nYear,J,F,M,A,M,J,J,A,S,O,N,D\n2020,1.5,0,1234.5,,,,,,,,,\n1991-2020,5,5,5,5,5,5,5,5,5,5,5,5\n",
        "Rainfall\nWater year,Nov,Dec,Jan,Feb,Mar\n2019-20,,,1.5,0,1234.5\n",
        "date,Rain (in),Rain (mm)\n2020-01,0.06,1.5\n2020-02,0,0\n2020-03,48.6,1234.5\n",
    ],
)
def test_one_series_however_it_is_typed(rows, text):
    assert rows(text) == RAIN


@pytest.mark.parametrize(
    "text",
    [
        "station,variable,time,value\nA,precip,2020-01,1\n007,precip,2020-01,4\nA,precip,2020-02,2\n"
        "007,precip,2020-02,5\nA,precip,2020-03,3\n007,precip,2020-03,6\n",
        "Farm,month,rain\nA,2020-01,1\n,2020-02,2\n,2020-03,3\n007,2020-01,4\n,2020-02,5\n,2020-03,6\n",
        "Rainfall at our gauges\ndate,A,007,Total\n2020-01,1,4,5\n2020-02,2,5,7\n2020-03,3,6,9\n",
        "Rainfall\ngauge,2020-01,2020-02,2020-03\nA,1,2,3\n007,4,5,6\n",
        f"Rainfall\nDistrict,Year,{YEAR}\nA,2020,1,2,3\n007,2020,4,5,6\n",
        "date,A rain (mm),rain_007\nlat,51.5,52.5\n2020-01,1,4\n2020-02,2,5\n2020-03,3,6\n",
        ",A,007\ndate,rain,rain\n2020-01,1,4\n2020-02,2,5\n2020-03,3,6\n",
    ],
)
def test_several_stations_however_they_are_laid_out(rows, text):
    assert rows(text) == TWO


def test_month_by_day_ignores_impossible_dates_and_the_total(rows):
    text = f"Station,Year,Month,{','.join(map(str, range(1, 32)))},Total\nA,2021,2,{'1,' * 28}0,0,0,28\n"
    assert len(rows(text, variable="precip")) == 28
    assert rows(text, variable="precip", freq="monthly") == {"A precip 2021-02-01": 28}


@pytest.mark.parametrize(
    ("encoding", "station", "header"),
    [
        *[
            (code, "São João", "Estação;Data;Temperatura máxima (°C)")
            for code in ("utf-8-sig", "utf-16", "cp1252")
        ],
        ("cp1252", "Köln", "Station;Datum;Höchsttemperatur"),
        ("cp1252", "Besançon", "station;date;tmax"),
        ("cp1252", "A", "station;date;tmax (°C)"),
        ("gbk", "济南", "站名;日期;日最高气温"),
        ("gbk", "潍坊", "station;date;tmax"),
        ("utf-8", "A−1", "station;date;tmax"),
        ("utf-8", "Київ", "station;date;tmax"),
    ],
)
def test_encodings(rows, encoding, station, header):
    assert rows(f"{header}\n{station};2020-01-01;21,5\n", encoding=encoding) == {
        f"{station} tmax 2020-01-01": 21.5
    }


def test_a_chinese_table_in_tenths_with_float_ids(rows):
    text = "区站号,年,月,日最高气温\n" + "".join(f"54823.0,2020.0,{m}.0,{m * 25}.0\n" for m in range(1, 13))
    assert rows(text, encoding="gbk")["54823 tmax 2020-12-01"] == 30


@pytest.mark.parametrize(
    ("heading", "expected"),
    [
        ("Max Temp (°F)", ("tmax", "°F")),
        ("temp_min", ("tmin", "")),
        ("MeanTemperatureC", ("tmean", "C")),
        ("Mean Max Temp", ("tmax", "")),
        ("Temperature (max)", ("tmax", "")),
        ("Température minimale", ("tmin", "")),
        ("Tagesmitteltemperatur", ("tmean", "")),
        ("Humedad relativa %", ("rh", "%")),
        ("Umidade relativa do ar (%)", ("rh", "%")),
        ("Sonnenscheindauer in h", ("sunshine", "h")),
        ("极端最高气温(0.1℃)", ("tmax_extreme", "0.1°C")),
        ("日照时数", ("sunshine", "")),
        ("precip_in", ("precip", "in")),
        ("Wind speed (km/h)", ("wind", "km/h")),
        *[
            (other, None)
            for other in ("soil temperature", "Rain days", "max wind", "Tdew (degC)", "wind direction")
        ],
    ],
)
def test_headings(heading, expected):
    assert headings.variable(heading) == expected


WARM = "".join(f"2020-{month:02},{40 + 4 * month}\n" for month in range(1, 13))
HUNDREDTHS = "".join(f"2020-{month:02},{0.37 * month:.2f}\n" for month in range(1, 13))


@pytest.mark.parametrize(
    ("text", "option", "choice", "key", "value"),
    [
        ("date,rain\n01/02/2020,1\n02/02/2020,2\n", "date_order", "dmy", "site precip 2020-02-01", 1),
        ("date,tmax\n" + WARM, "units", "tmax=degF", "site tmax 2020-07-01", 20),
        ("date,tmax (F),rain\n2020-01,50,2\n", "units", "precip=inch", "site precip 2020-01-01", 50.8),
        ("date,rain\n" + HUNDREDTHS, "units", "precip=inch", "site precip 2020-01-01", 9.398),
        ("date,rain\n" + HUNDREDTHS, "units", "metric", "site precip 2020-01-01", 0.37),
        ("date,rain (buckets)\n2020-01,2\n", "units", "precip=mm", "site precip 2020-01-01", 2),
        ("date,value\n2020-01,5\n", "variable", "tmin", "site tmin 2020-01-01", 5),
        ("date,Avon,Bath\n2020-01,5,6\n", "variable", "precip", "Bath precip 2020-01-01", 6),
        ("date;rain\n2020-01;1,234\n2020-02;5\n", "decimal", "comma", "site precip 2020-01-01", 1.234),
        ("date,rain,precip\n2020-01,1,2\n", "columns", "precip=precip", "site precip 2020-01-01", 2),
        ("date,rain\n2020-01,1\n2020-01,2\n", "duplicates", "last", "site precip 2020-01-01", 2),
    ],
)
def test_what_is_ambiguous_stops_with_a_choice_that_settles_it(rows, text, option, choice, key, value):
    with pytest.raises(AmbiguousInputError, match="--" + option.replace("_", "-").removesuffix("s")) as stop:
        rows(text)
    assert stop.value.option == option
    assert choice in stop.value.choices
    assert rows(text, **{option: choice})[key] == value


def test_millimetres_are_not_taken_for_inches(rows, saved, tmp_path):
    for amount in ("{:.1f}".format, "{:.3f}".format, lambda value: f"{10 * value:.2f}"):
        months = "".join(f"2020-{month:02},{amount(0.371 * month)}\n" for month in range(1, 13))
        assert rows("date,rain\n" + months)["site precip 2020-01-01"] == float(amount(0.371))
    desert = read(saved("date,rain (mm)\n" + HUNDREDTHS))
    desert.write(tmp_path / "ours.csv")
    assert read(tmp_path / "ours.csv").table.equals(desert.table)


def test_the_order_of_day_and_month_is_settled_by_a_high_day_or_by_even_spacing(rows):
    assert "site precip 2020-01-12" in rows("date,rain\n1/12/2020,1\n1/13/2020,2\n")
    firsts = "".join(f"01/{month % 12 + 1:02}/{98 + month // 12},1\n" for month in range(24))
    assert list(rows("date,rain\n" + firsts))[-1] == "site precip 1999-12-01"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "site.csv: it is empty"),
        ("date,rain\n", "no rows"),
        ("date,rain\n2020-01-01,1\n2020-02-30,2\n", "line 3: '2020-02-30' is not a date"),
        ("date,rain\n2020-01-01,1\n,2\n2020-01-03,2\n", "line 3: there is a value but no date"),
        ("date,rain\n2020-01-01,1\n2020-01-02,1O\n", "line 3: '1O' under 'rain' is not a number"),
        ("date,rain\n2020-01-01,1\n2020-01-02,1,5\n", "line 3 has more fields"),
        ('date,rain\n2020-01-01,1\n2020-01-02,"1\n2020-01-03,1\n', "line 3"),
        ("Rain\nYear,Nov,Dec,Jan\n2020,1,2,3\n", "run past December"),
        ("Station: A\ndate,rain\n2020-01,1\n\nBath\ndate,rain\n2020-02,1\n", "line 5 begins a second table"),
        ("date,rain\n2020.09,1\n2020.1,1\n2020.11,1\n", "line 3: '2020.1' is not a date"),
        ("date     tmax  rain\n2020-01  10.5  20.5\n2020-02        30.5\n", "line 3 has a blank"),
        ("year,rain\n2019,800\n2020,700\n", "yearly values"),
        ("date,rain\n" + "".join(f"20{year}-01-01,800\n" for year in range(10, 20)), "365 days apart"),
        (
            "date,rain\n" + "".join(f"{dt.date(2020, 1, 1) + dt.timedelta(7 * n)},8\n" for n in range(20)),
            "7 days apart",
        ),
        ("date,rain\n0202-01-01,1\n2020-01-02,1\n2020-01-03,1\n", "0202-01-01"),
        ("date,rain\n1920-01-01,1\n2020-01-02,1\n2020-01-03,1\n", "1920-01-01.*mistyped"),
        (
            "station,date,rain\nA,2020-01,1\nA,2020-02,1\n,2020-03,1\nB,2020-01,1\n",
            "line 4: the station is blank",
        ),
        ("station,variable,time,value\nA,,2020-01,1\nA,,2020-02,1\n", "--variable"),
    ],
)
def test_bad_input_names_the_place_and_the_cause(rows, text, message):
    with pytest.raises(InputError, match=message):
        rows(text)


def test_codes_and_impossible_values_are_counted_and_real_lookalikes_kept(saved):
    text = "date,tmean,pressure,rain,flow\n2020-01-01,-99.9,999.9,999.9,-9999\n2020-01-02,75,1001,-1,3\n"
    found = read(saved(text + "".join(f"2020-01-{day:02},5,1002,0,3\n" for day in range(3, 9))))
    assert dict(found.table.group_by("variable").len().rows()) == {
        "tmean": 6,
        "pressure": 8,
        "precip": 6,
        "flow": 7,
    }
    notes = " ".join(found.notes)
    assert "missing-value codes: 3" in notes
    assert "impossible values of tmean: 1" in notes
    assert "No unit is stated for precip, pressure, tmean" in notes


def test_stations_that_are_called_like_variables_and_one_named_in_the_title(rows):
    assert (
        len(rows("date,A,Sol,T,Y,Z,Mayo\n2020-01,1,2,3,4,5,6\n", variable="precip", variables="precip")) == 6
    )
    assert rows("Station: A Hill,\ndate,rain\n2020-01,1\n") == {"A Hill precip 2020-01-01": 1}


def test_columns_that_are_not_wanted_raise_no_question(rows):
    text = "date,tmax (F),rain,sight\n2020-01,50,2,10\n2020-02,,2,far\n2020-03,,2,9\n"
    assert rows(text, variables="tmax") == {"site tmax 2020-01-01": 10}


def test_options_map_columns_by_hand(rows):
    text = "k,q,a,b\n12,2020-01,50,x\n12,2020-02,gone,y\n"
    found = rows(text, columns={"station": "k", "time": "2", "tmax": "a"}, units="degF", missing="gone")
    assert found == {"12 tmax 2020-01-01": 10}


def workbook(sheets):
    data = io.BytesIO()
    with xlsxwriter.Workbook(data, {"default_date_format": "dd/mm/yyyy"}) as book:
        for name, table in sheets.items():
            sheet = book.add_worksheet(name)
            for row, cells in enumerate(table):
                sheet.write_row(row + 1, 1, cells)
    return data.getvalue()


def test_workbooks(rows):
    def table(*values):
        return [
            ["Our gauge"],
            [],
            ["Date", "Rain (mm)"],
            *([dt.date(2020, m, 1), v] for m, v in enumerate(values, 1)),
        ]

    notes = {"Read me": [["Kept by the office since", 2020]]}
    assert rows(workbook(notes | {"Data": table(1.5, 0, "1234.5", "n/a")}), "site.xlsx") == RAIN
    both = workbook({"A": table(1, 2, 3), "007": table(4, 5, 6)} | notes)
    assert rows(both, "site.xlsx") == TWO
    assert len(rows(both, "site.xlsx", sheet="a")) == 3
    hours = [["Date", "Time", "Temp"], *([dt.date(2020, 1, 1), dt.time(hour), hour] for hour in range(24))]
    assert rows(workbook({"Log": hours}), "site.xlsx") == {"site tmean 2020-01-01": 11.5}
    grid = [["Day", *YEAR.split(",")], *([day, *[1] * 12] for day in range(1, 32))]
    years = rows(workbook({"2020": grid, "2021": grid}), "site.xlsx", variable="precip", freq="monthly")
    assert (len(years), years["site precip 2020-02-01"], years["site precip 2021-02-01"]) == (24, 29, 28)


def test_frames(saved):
    expected = read(saved("date,precip\n2020-01,1.5\n2020-02,0\n2020-03,1234.5\n")).table
    values = [1.5, 0, 1234.5, None]
    starts = pd.date_range("2020-01-01", periods=4, freq="MS")
    for frame in (
        pd.Series(values, starts, name="precip"),
        pd.DataFrame({"rain": values}, starts.to_period("M")),
        pd.DataFrame({"rain": values}, starts.tz_localize("Asia/Tokyo")),
        pd.DataFrame({"year": 2020, "month": [1, 2, 3, 4], "rain": pd.array(values, "Float32")}),
        expected.to_pandas().set_index(["station", "time"]),
        expected.with_columns(pl.col("station", "variable").cast(pl.Categorical)).lazy(),
        expected.to_arrow(),
    ):
        assert read(frame, station="site").table.equals(expected)
    with pytest.raises(InputError, match="Cannot read a dict"):
        read({"rain": values})


@pytest.mark.parametrize(("last", "value"), [("2020-01-01,2.5", 2.5), ('1 Jan 2020,"2,5"', 2.5)])
def test_a_large_file_is_read_like_a_small_one(saved, last, value):
    days = pl.date_range(dt.date(1950, 1, 1), dt.date(2019, 12, 31), eager=True)
    table = pl.DataFrame({"station": [f"{n:03}" for n in range(10)]}).join(
        pl.DataFrame({"date": days}), how="cross"
    )
    text = table.with_columns(rain=1.5).write_csv() + f"009,{last}\n"
    assert len(text) > 2 * sheets.HEAD_BYTES
    found = read(saved(text)).table
    assert (len(found), found.row(-1)) == (len(table) + 1, ("009", "precip", dt.date(2020, 1, 1), value))


def test_many_rows_in_any_order():
    rows = pl.int_range(300_000, eager=True)
    table = pl.DataFrame(
        {"station": rows // 1000 + 100, "variable": "flow", "time": rows % 1000, "value": rows / 7}
    )
    table = table.cast({"station": pl.String, "time": pl.Date})
    assert read(table.sample(fraction=1, shuffle=True, seed=0)).table.equals(table)


def test_files_of_one_date_each_are_months_or_days_by_their_spacing(saved):
    def lone(*dates):
        return [saved(f"site,date,rain\nA,{date},5\n", f"{date}.csv") for date in dates]

    archive = saved("site,date,rain\nA,2019-11,1\nA,2019-12,2\n")
    assert read(lone("2020-01-01", "2020-01-02")).record.step == "daily"
    assert read(lone("2020-01-31", "2020-02-29")).record.step == "monthly"
    assert read([archive, *lone("2020-01-01", "2020-02-01")]).table["value"].to_list() == [1, 2, 5, 5]
    assert read([archive, *lone("2020-01-15")]).table["value"].to_list() == [1, 2]
    with pytest.raises(InputError, match="Write a month as 2020-01"):
        read([archive, *lone("2020-01-01")])
