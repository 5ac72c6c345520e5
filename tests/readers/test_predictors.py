import datetime as dt

import numpy as np
import polars as pl
import pytest

from stationcast.api.reading import read_predictors
from stationcast.core.errors import InputError

ROW = "2020  0.10  0.20 -99.90" + " -99.90" * 9 + "\n"
JAN, FEB, MAR, APR = (dt.date(2020, month + 1, 1) - dt.timedelta(1) for month in (1, 2, 3, 4))


@pytest.mark.parametrize(
    ("name", "text", "first"),
    [
        ("a.data", f" 2020 2020\n{ROW} -99.9\n An index from CPC\n", FEB),
        ("a.data", f" 2020 2020\n{ROW} -99.9\n ONI from CPC\n", MAR),
        ("a.data", f" 2020 2020\n{ROW} -99.9\n a 5 month running mean\n", APR),
        ("oni.txt", ROW, MAR),
        ("a.txt", "SEAS YR TOTAL ANOM\n DJF 2020 26.1 0.10\n JFM 2020 26.2 0.20\n", MAR),
        (
            "a.dat",
            "ERSST PDO Index:\nYear Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec\n"
            + ROW.replace("-99.90", "99.99"),
            FEB,
        ),
        ("a.txt", "# CO2\n 2020 1 2020.04 0.10 7.0 -1\n 2020 2 2020.12 0.20 7.0 -1\n", FEB),
        (
            "a.csv",
            "Date, X missing value -9999 https://psl.noaa.gov/\n"
            "2020-01-01, 0.1\n2020-02-01, 0.2\n2020-03-01,-9999.000\n",
            FEB,
        ),
        ("a.csv", "month,value\n2020-01,0.1\n2020-02,0.2\n2020-03,-9999\n", JAN),
        ("a.csv", "year;month;Reservoir level\n2020;1;0,1\n2020;2;0,2\n", JAN),
        ("a.csv", "month,ONI\n2020-01,0.1\n2020-02,0.2\n", MAR),
    ],
)
def test_each_layout_is_known_after_its_delay(saved, name, text, first):
    series = read_predictors(saved(text, name)).series
    assert series["value"].to_list() == [0.1, 0.2]
    assert series["known"][0] == first


def test_a_delay_never_undoes_the_shift_of_a_centred_index():
    table = pl.DataFrame({"month": ["2020-01"], "ONI": [1.0], "Nino34": [2.0], "flow": [3.0]})
    for delay, expected in ((None, [MAR, FEB, JAN]), (0, [FEB, JAN, JAN]), (2, [APR, MAR, MAR])):
        assert read_predictors(table, delay).series.sort("value")["known"].to_list() == expected
    with pytest.raises(InputError, match="0 to 120"):
        read_predictors(table, -1)


def test_the_trend_taken_out_of_the_amo_leaves_no_trace_but_a_constant():
    months = pl.date_range(dt.date(1950, 1, 1), dt.date(1999, 12, 1), "1mo", eager=True)
    raw = np.random.default_rng(0).normal(size=600)
    one, other = (
        read_predictors(pl.DataFrame({"date": months, "AMO": raw - slope * np.arange(600)})).series["value"]
        for slope in (0, 0.01)
    )
    assert len(one) == 360
    assert (one - other).std() < 1e-9


def test_noaas_own_files(shared):
    series = read_predictors(shared / "data/indices").series
    assert series["name"].n_unique() == 8
    assert series.filter(name="oni").row(0)[1:] == (dt.date(1950, 3, 31), -1.53)
    assert series.filter(name="co2_mm_mlo").row(0)[1:] == (dt.date(1958, 4, 30), 315.71)
    assert series.filter(pl.col("name") != "co2_mm_mlo")["value"].abs().max() < 7


def test_a_table_with_an_issue_date_is_guidance(saved):
    by_lead = (
        "issue date,lead,member,station,temp (K)\n2020-01-05,1,0,007,280.15\n2020-01-05,1,1,007,282.15\n"
    )
    found = read_predictors(saved(by_lead, "seas.csv"))
    assert found.series is None
    assert found.guidance.rows() == [
        ("seas", "007", "tmean", dt.date(2020, 1, 5), dt.date(2020, 2, 1), pytest.approx(8))
    ]
    by_time = read_predictors(saved("issued,time,value\n2020-01,2020-03,5\n", "b.csv")).guidance
    assert by_time.rows() == [("b", None, None, JAN, dt.date(2020, 3, 1), 5)]
    with pytest.raises(InputError, match="two values"):
        read_predictors(saved("issued,time,value\n2020-01,2020-03,5\n2020-01,2020-03,6\n"))
