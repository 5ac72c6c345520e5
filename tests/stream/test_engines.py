"""The four ways to a forecast, against a real broker, HDFS and Spark workers."""

import datetime as dt
import logging
import time

import polars as pl
import psutil
import pytest
from polars.testing import assert_frame_equal

from stationcast.api import streaming
from stationcast.api.backtesting import backtest
from stationcast.api.forecasting import forecast
from stationcast.api.reading import read
from stationcast.core.errors import InputError
from stationcast.engines.spark.session import session
from stationcast.run import fitting
from stationcast.store.folder import folder_at
from tests.stream.feeds import assert_same_forecasts, assert_values_as_read, record
from tests.stream.ledger import published

pytestmark = [pytest.mark.stack, pytest.mark.xdist_group("stack")]


@pytest.fixture(scope="module", autouse=True)
def spark(stack):
    """One application for all these tests, which the engines find and use."""
    stack.up()
    with session(stack.master, kafka=True) as opened:
        yield opened


def stream(stack, store, topic, engine, **schedule):
    plan = streaming.schedule(**schedule)
    streaming.run(
        store,
        brokers=stack.brokers,
        topic=topic,
        forecast_topic=f"{topic}-out",
        forecasts=plan,
        engine=engine,
        once=True,
    )
    return streaming.latest(store).table


def forbid_fitting_here(monkeypatch):
    monkeypatch.setattr(fitting, "configure", lambda *_: pytest.fail("the driver ran a model"))


def test_four_engines_give_the_same_forecasts(stack, spark, topic, tmp_path, monkeypatch):
    table = record(130, "2003-01-01", "2012-06-01")
    expected = forecast(table, horizon=3, verify=False).table
    table.write_parquet(tmp_path / "all.parquet")
    folder_at(f"{stack.hdfs}/{topic}-files").write("all.parquet", (tmp_path / "all.parquet").read_bytes())
    on_hdfs = f"{stack.hdfs}/{topic}"

    streaming.publish(table.filter(pl.col("time") < dt.date(2012, 6, 1)), stack.brokers, topic=topic)
    stream(stack, tmp_path / "store", topic, "local", horizon=3)
    streaming.publish(table[-1000:], stack.brokers, topic=topic)
    assert_same_forecasts(stream(stack, tmp_path / "store", topic, "local", horizon=3), expected)
    assert_same_forecasts(published(stack, f"{topic}-out"), expected)

    forbid_fitting_here(monkeypatch)
    assert_same_forecasts(stream(stack, on_hdfs, topic, "spark", horizon=3), expected)
    for source in (on_hdfs, f"{on_hdfs}-files/all.parquet"):
        assert_same_forecasts(forecast(source, horizon=3, verify=False, engine="spark").table, expected)
    assert streaming.status(on_hdfs).lag == 0
    assert (
        len(spark.sparkContext.statusTracker().getExecutorInfos()) == 3
    )  # the driver and one on each worker


def test_a_backtest_on_spark_equals_a_local_one(tmp_path):
    # Most buckets and one group lack one of the variables.
    table = record(66, "2005-01-01", "2012-12-01").filter(
        (pl.col("variable") == "tmean") | (pl.col("station") == "S001")
    )
    # As pandas writes it: nanoseconds, here at midnight in a zone east of Greenwich.
    zoned = table.with_columns(pl.col("time").cast(pl.Datetime("ns")).dt.replace_time_zone("Asia/Tokyo"))
    zoned.write_parquet(tmp_path / "all.parquet")
    options = {
        "models": "auto,trend",
        "start": "2012-01",
        "horizon": 2,
        "refit_every": 6,
        "variables": "tmean,precip",
    }
    ours, theirs = backtest(tmp_path / "all.parquet", engine="spark", **options), backtest(table, **options)
    assert_frame_equal(ours.table, theirs.table)
    assert_frame_equal(ours.scores, theirs.scores)


def test_bad_input_on_an_executor_is_reported_as_on_the_driver(tmp_path):
    table = record(2, "2005-01-01", "2012-12-01")
    pl.concat([table, table[[0]].with_columns(value=21.5)]).write_parquet(tmp_path / "twice.parquet")
    with pytest.raises(InputError, match="S000 has two values of tmean for 2005-01"):
        forecast(tmp_path / "twice.parquet", engine="spark")


def test_the_ten_minute_file_gives_the_same_days_through_both_engines(stack, topic, tmp_path, shared):
    file, variables = shared / "data/daily/jena_10min.csv.gz", "tmean,precip,rh"
    streaming.publish(file, stack.brokers, topic=topic, variables=variables)
    for engine, store in (("local", tmp_path / "store"), ("spark", f"{stack.hdfs}/{topic}")):
        stream(stack, store, topic, engine, wait=0)
        assert_values_as_read(store, file, variables=variables)


@pytest.mark.parametrize("model", ["arima", "sarima", "delhi-lstm", "delhi-cnn-lstm"])
def test_the_delhi_file_through_kafka_spark_and_hdfs(stack, shared, model, monkeypatch):
    file, store = shared / "data/papers/DailyDelhiClimateTrain.csv", f"{stack.hdfs}/delhi"
    options = {"model": model, "freq": "daily", "variables": "tmean", "horizon": 6}
    options["settings"] = {"epochs": 2} if "lstm" in model else {"order": (1, 1, 1)}
    expected = forecast(file, verify=False, **options).table
    streaming.publish(file, stack.brokers, topic="delhi")
    forbid_fitting_here(monkeypatch)
    latest = stream(stack, store, "delhi", "spark", refit_every=1, **options).filter(model=model)
    assert_same_forecasts(latest, expected, tolerance=1e-4)
    assert not latest["status"].str.contains("fallback").any()
    assert_frame_equal(read(store).table, read(file).table)


@pytest.mark.parametrize("engine", ["local", "spark"])
def test_tls_and_sasl_pass_through_and_no_secret_is_logged(stack, topic, tmp_path, engine, caplog, capfd):
    caplog.set_level(logging.DEBUG, "stationcast.stream")
    settings, table = stack.sasl() | {"debug": "conf,security"}, record(1, "2020-01-01", "2020-01-31", "1d")
    brokers = settings.pop("bootstrap.servers")
    streaming.publish(table, brokers, topic=topic, kafka_config=settings)
    streaming.run(tmp_path, brokers=brokers, topic=topic, kafka_config=settings, engine=engine, once=True)
    assert_values_as_read(tmp_path, table)
    assert streaming.status(tmp_path, kafka_config=settings).lag == 0
    logs = [*stack.folder.glob("worker*/**/stderr"), *stack.folder.glob("*.log"), *tmp_path.rglob("*.json")]
    assert "SASL" in caplog.text
    for text in (caplog.text, *capfd.readouterr(), *(log.read_text() for log in logs)):
        assert settings["sasl.password"] not in text


def test_a_wrong_password_stops_at_once_without_being_shown(stack, tmp_path, cli):
    settings = stack.sasl() | {"sasl.password": "hunter2"}
    (tmp_path / "conf").write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
    done = cli(
        "stream",
        "run",
        tmp_path / "store",
        "--brokers",
        settings["bootstrap.servers"],
        "--kafka-config",
        tmp_path / "conf",
        status=2,
    )
    assert ("Authentication failed" in done.stderr, "hunter2" in done.stderr) == (True, False)
    assert not (tmp_path / "store").exists()


def test_publishing_keeps_to_its_rate_and_status_shows_the_lag(stack, topic, tmp_path):
    streaming.run(tmp_path, brokers=stack.brokers, topic=topic, once=True)
    began = time.monotonic()
    assert (
        streaming.publish(record(1, "2020-01-01", "2020-01-31", "1d"), stack.brokers, topic=topic, rate=40)
        == 62
    )
    assert time.monotonic() - began > 1.5
    assert streaming.status(tmp_path).lag == 62


def test_every_server_listens_on_loopback_only(stack):
    family = [
        member
        for server in [*stack.processes(), psutil.Process()]
        for member in [server, *server.children(recursive=True)]
    ]
    listening = [
        c.laddr.ip
        for one in family
        if one.is_running() and one.status() != "zombie"
        for c in one.net_connections()
        if c.status == "LISTEN"
    ]
    assert len(listening) > 15
    assert set(listening) <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
