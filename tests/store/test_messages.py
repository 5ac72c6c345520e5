import datetime as dt
import json

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stationcast.store import messages
from stationcast.store.messages import Payloads, Rules, encode
from stationcast.store.tables import Days
from tests.stream.feeds import message

RULES = Rules(Days())
NEXT_YEAR = f"{dt.date.today().year + 1}-12-31T00:00Z"
BAD = [
    (None, "empty message"),
    (b"", "empty message"),
    (b"{", "not JSON"),
    (b"[" * 3000, "not JSON"),
    (message() + b"\n" + message(), "not JSON"),
    (message().replace(b"1.0", b"01"), "not JSON"),
    (message() + b",", "not JSON"),
    (message() + b",,x", "not JSON"),
    (b"\n", "not JSON"),
    (b"[1]", "not a JSON object"),
    (message().replace(b"A", b"\xff"), "not UTF-8"),
    (message("A" * 5000), "message too long"),
    (message("A" * 201), "bad station"),
    (message(" "), "bad station"),
    (message("a\x1b[2J"), "bad station"),
    (message("\ud800"), "bad station"),
    (message(None), "bad station"),
    (message(variable=3), "bad variable"),
    (message(time="2021-02-29"), "bad time"),
    (message(time="01/02/2020"), "bad time"),
    (message(time=1577836800), "bad time"),
    (message(time="0001-01-01T00:00+14:00"), "bad time"),
    (message(time=f"{dt.date.today() + dt.timedelta(2):%Y-%m}"), "time in the future"),
    (message(time=NEXT_YEAR), "time in the future"),
    (message(value=float("nan")), "value is not a finite number"),
    (message().replace(b"1.0", b"1e999"), "value is not a finite number"),
    (message(value=10**400), "value is not a finite number"),
    (message(value=None), "value is not a finite number"),
    (message(value="12"), "value is not a finite number"),
    (message(value=True), "value is not a finite number"),
    (message(value=-999), "impossible value"),
    (message(value=-0.1, variable="precip"), "impossible value"),
    (message(value=50, units="degF"), "other units than the store's"),
    (message(revision=-1), "bad revision"),
]


def parse(payloads, rules):
    return messages.parse(Payloads(payloads), rules)


@pytest.mark.parametrize(("payload", "reason"), BAD, ids=[reason for _, reason in BAD])
def test_a_bad_message_alone(payload, reason):
    rows = parse([payload], RULES)
    assert rows.select("reason", "payload").rows() == [(reason, (payload or b"")[:4096])]


def test_bad_messages_do_not_disturb_their_neighbours():
    rows = parse([one for n, (bad, _) in enumerate(BAD) for one in (message(value=n), bad)], RULES)
    assert rows["reason"].to_list() == [one for _, reason in BAD for one in (None, reason)]
    assert rows["value"][::2].to_list() == list(range(len(BAD)))
    assert rows["payload"].to_list() == [one for bad, _ in BAD for one in (None, (bad or b"")[:4096])]


def test_a_message_as_people_write_it():
    loose = b'\xef\xbb\xbf{\r\n "value": 3, "battery": 9,'
    loose += b' "time": "2020-01-01 06:00", "variable": "Temp", "station": 41}'
    rows = parse([loose, message(" 41 ", "2020-01-01T06:00:00.000Z", 3, units="degC")], RULES)
    expected = ("41", "tmean", dt.datetime(2020, 1, 1, 6, tzinfo=dt.UTC), 3.0, None)
    assert rows.select("station", "variable", "time", "value", "reason").rows() == [expected] * 2


@pytest.mark.parametrize(
    ("days", "time", "day", "step"),
    [
        (Days(), "1869-12", "1869-12-01", "monthly"),
        (Days("Asia/Tokyo", 9), "2020-02-29", "2020-02-29", "daily"),
        (Days(), "2020-01-01T23:30-09:30", "2020-01-01", "subdaily"),
        (Days(), "1969-12-31T23:59:59.999Z", "1969-12-31", "subdaily"),
        (Days("Asia/Kolkata"), "2020-01-01T18:30Z", "2020-01-02", "subdaily"),
        (Days("Asia/Kolkata"), "2020-01-01T18:30", "2020-01-01", "subdaily"),
        (Days(None, 9), "2020-01-01T08:59+01", "2019-12-31", "subdaily"),
    ],
)
def test_the_day_of_a_time(days, time, day, step):
    assert parse([message(time=time)], Rules(days)).select("day", "step").row(0) == (
        dt.date.fromisoformat(day),
        step,
    )


def test_a_repeated_hour_needs_its_offset():
    times = ["2020-10-25T02:30", "2020-10-25T02:30+02:00", "2020-10-25T02:30+01:00"]
    rows = parse([message(time=time) for time in times], Rules(Days("Europe/Berlin")))
    assert "offset" in rows["reason"][0]
    assert rows["time"][2] - rows["time"][1] == dt.timedelta(hours=1)


def test_only_listed_stations_are_let_in():
    assert parse([message("A"), message("B")], Rules(Days(), ("A",)))["reason"].to_list() == [
        None,
        "unknown station",
    ]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(
        st.tuples(
            st.text(st.characters(exclude_categories=["Cs", "Cc", "Z"]), min_size=1, max_size=8),
            st.datetimes(dt.datetime(1700, 1, 1), dt.datetime(2020, 1, 1)),
            st.integers(-48, 56),
            st.floats(-1e20, 1e20),
        ),
        min_size=1,
        max_size=8,
    )
)
def test_both_ways_of_decoding_agree_with_the_standard_library(readings):
    zoned = [(s, t.replace(tzinfo=dt.timezone(dt.timedelta(minutes=15 * q))), v) for s, t, q, v in readings]
    fields = [{"station": s, "variable": "x", "time": t.isoformat(), "value": v} for s, t, v in zoned]
    for order in (False, True):
        rows = parse([json.dumps(one, ensure_ascii=False, sort_keys=order).encode() for one in fields], RULES)
        assert rows.select("station", "time", "value").rows() == zoned
        assert rows["day"].to_list() == [time.date() for _, time, _ in zoned]
    assert parse(encode(rows).cast(pl.Binary).to_list(), RULES).equals(rows)
