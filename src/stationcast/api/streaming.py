"""Live feeds and the store: `publish`, `run`, `load`, `status`, and `Feed` for any other source."""

# ruff: noqa: E402
import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from threading import Event, Lock
from typing import Any, TypeAlias

import polars as pl

from stationcast.api import reading
from stationcast.api.result import TableResult
from stationcast.api.tasks import ModelLike, check_engine, choose_model, make_task
from stationcast.core.calendar import Freq
from stationcast.core.errors import InputError, require

require("stream", "Streaming")  # before the imports that would fail without it

from stationcast.engines.stream import local_consumer, loop
from stationcast.engines.stream.kafka import Kafka
from stationcast.engines.stream.schedule import Schedule
from stationcast.engines.stream.subscription import SOURCE, Subscription
from stationcast.engines.stream.updater import Updater
from stationcast.engines.stream.watcher import Watcher
from stationcast.readers.headings import canonical
from stationcast.readers.options import Options, listed
from stationcast.store import derive, forecasts, messages, readings
from stationcast.store.tables import COVERED, INSTANT, REJECTED, Days, Store, exists

KafkaConfig: TypeAlias = Mapping[str, str] | str | Path | None

WAIT = 24 * 3600
_REFIT_EVERY: dict[Freq, int] = {"monthly": 1, "daily": 30}


def schedule(
    *,
    model: ModelLike | None = None,
    settings: Mapping[str, Any] | None = None,
    load: str | Path | None = None,
    horizon: int | None = None,
    freq: Freq | None = None,
    variables: str | Sequence[str] | None = None,
    seed: int | None = None,
    verify: bool = False,
    refit_every: int | None = None,
    wait: float = WAIT,
) -> Schedule:
    """What a stream forecasts. Most arguments are those of `forecast`.

    refit_every: periods between fits: by default every month, or every 30 days.
    wait: seconds for which a group waits for its last station, and a silent station's period stays open.
    """
    spec, saved_freq = choose_model(model, settings, seed, load)
    freq = freq or saved_freq or "monthly"
    Options(freq=freq)
    if saved_freq not in (None, freq):
        raise InputError(f"{load} was fitted to {saved_freq} values. Leave out --freq.")
    if (refit_every is not None and refit_every < 1) or not 0 <= wait <= 1e9:
        raise InputError("Give --refit-every as 1 or more periods, and --wait as 0 or more seconds.")
    identity = hashlib.sha256(Path(load).read_bytes()).hexdigest() if load else ""
    names = tuple(sorted(map(canonical, listed(variables))))
    task = make_task((spec,), freq, horizon)
    return Schedule(task, freq, refit_every or _REFIT_EVERY[freq], wait, names, verify, identity)


def publish(
    source: Any,
    brokers: str,
    *,
    topic: str = "readings",
    rate: float | None = None,
    kafka_config: KafkaConfig = None,
    **options: Any,
) -> int:
    """Send anything that `read` takes to a topic, oldest first, at most `rate` readings a second.

    It returns their number once the broker has confirmed every one. `kafka_config` holds librdkafka's
    settings, as a mapping or a file of NAME=VALUE lines.
    """
    if rate is not None and not rate > 0:
        raise InputError(f"--rate is {rate}. Give the readings to send each second.")
    if options.get("day_start"):
        raise InputError(
            "The hour at which a day begins belongs to the store. Give --day-start to `stream run`."
        )
    kafka = Kafka(brokers, kafka_config)
    rows = _rows(source, options).sort("time", maintain_order=True)
    kafka.ensure(topic)
    parts = rows.iter_slices(100_000)
    return kafka.send(
        topic, (m for part in parts for m in zip(part["station"], messages.encode(part), strict=True)), rate
    )


def load(source: Any, store: str | Path, **options: Any) -> int:
    """Add anything that `read` takes to a store, which is made if need be. Counts the new readings."""
    # The source is read first, so that a bad one leaves no empty store behind.
    rows = _dated(
        source, Store(store).days if exists(store) else Days(None, options.get("day_start", 0)), options
    )
    opened = Store.create(store, day_start=options.get("day_start"))
    if len(rows := readings.unseen(opened.readings, rows)):
        if len(doubtful := rows.filter(readings.day_or_month(opened.readings, rows))):
            station, day = doubtful.select("station", "day").row(0)
            raise InputError(f"{station} has had only months so far, and now {day}: {readings.DAY_OR_MONTH}.")
        readings.append(opened.readings, rows, "load")
    Updater(opened, None, WAIT).step()
    return len(rows)


def run(
    store: str | Path,
    *,
    brokers: str | None = None,
    topic: str = "readings",
    watch: str | Path | None = None,
    forecasts: Schedule | None = None,
    forecast_topic: str = "forecasts",
    engine: str = "local",
    master: str | None = None,
    kafka_config: KafkaConfig = None,
    stations: Iterable[str] | None = None,
    accept_loss: bool = False,
    once: bool = False,
    stop: Event | None = None,
    **options: Any,
) -> None:
    """Store the readings of a topic or of the folder `watch`, and issue a forecast as each period closes.

    It runs until `stop` is set or, with `once`, until it has caught up. It may be killed at any moment.

    forecasts: a `schedule`; by default that of the model 'auto'.
    stations: the only ones to let in.
    accept_loss: go on although unread messages are gone from the topic.
    options: `timezone` and `day_start` set a new store's days. Any other is for reading watched files.
    """
    check_engine(engine, master)
    if (brokers is None) == (watch is None):
        raise InputError("Give either --brokers HOST:PORT, or --watch FOLDER where there is no broker.")
    if watch and engine == "spark":
        raise InputError("The Spark engine reads Kafka. Give --brokers, or leave out --engine spark.")
    if watch and not Path(watch).is_dir():
        raise InputError(f"{watch} is not a folder. Make it, or name another with --watch.")
    if brokers and (unused := options.keys() - {"timezone", "day_start"}):
        raise InputError(
            f"--{min(unused).replace('_', '-')} is for reading files. Leave it out, or use --watch."
        )
    if topic == forecast_topic:
        raise InputError(f"Readings and forecasts cannot share the topic {topic}.")
    Options(**options)
    plan = forecasts or schedule()
    kafka = Kafka(brokers, kafka_config) if brokers else None
    if kafka:  # a wrong address or password stops the run now, where a later outage would be waited for
        kafka.ensure(topic)
        kafka.ensure(forecast_topic)
    opened = Store.create(store, options.get("timezone"), options.get("day_start"))
    opened.verify()
    rules = messages.Rules(opened.days, None if stations is None else tuple(stations))
    updater = partial(Updater, Store(store), plan, plan.wait, (kafka, forecast_topic) if kafka else None)
    with ExitStack() as cleanup:
        ingest: loop.Ingest
        if kafka is None:
            ingest = Watcher(
                opened, Path(watch or ""), rules, partial(_dated, days=opened.days, options=options)
            )
        elif engine == "local":
            ingest = partial(local_consumer.consume, Subscription(opened, kafka, topic, rules, accept_loss))
        else:
            require("spark", "--engine spark")
            from stationcast.engines.spark import session as spark
            from stationcast.engines.stream import spark_consumer

            session = cleanup.enter_context(spark.session(master, kafka=True))
            ingest = partial(
                spark_consumer.consume, session, Subscription(opened, kafka, topic, rules, accept_loss)
            )
            updater = partial(
                updater, partial(spark.spread, session), session.sparkContext.defaultParallelism
            )
        loop.run(ingest, updater(), stop or Event(), once)


class Feed:
    """Takes messages from any source, such as HTTP, into a store, which is made if need be.

    Any number of threads may call it, beside other processes that write to the same store.
    """

    def __init__(self, store: str | Path, forecasts: Schedule | None = None) -> None:
        self._store = Store.create(store)
        self._store.verify()
        plan = forecasts or schedule()
        self._updater = Updater(Store(store), plan, plan.wait)
        self._appending, self._updating = Lock(), Lock()
        self._queue: list[tuple[pl.DataFrame, Event]] = []

    def append(self, items: Sequence[bytes | str | Mapping[str, Any]]) -> list[str | None]:
        """Store messages, and return once they are durable: for each, None or why it was quarantined."""
        if not items:
            return []
        texts = (item if isinstance(item, bytes | str) else json.dumps(item, default=str) for item in items)
        payloads = [text.encode(errors="surrogatepass") if isinstance(text, str) else text for text in texts]
        rows, stored = messages.parse(messages.Payloads(payloads), messages.Rules(self._store.days)), Event()
        self._queue.append((rows, stored))
        with self._appending:
            # One commit serves all the callers that queued up during the last.
            if not stored.is_set():
                waiting = self._queue[:]
                try:
                    together = pl.concat([some for some, _ in waiting], how="diagonal")
                    readings.append(self._store.readings, together, "feed")
                except BaseException:
                    self._queue.pop(next(n for n, (_, event) in enumerate(waiting) if event is stored))
                    raise
                del self._queue[: len(waiting)]
                for _, event in waiting:
                    event.set()
        return rows["reason"].to_list()

    def update(self) -> None:
        """Bring days, months and forecasts up to date, and compact. It is cheap when nothing is new."""
        with self._updating:
            self._updater.step()


@dataclass(frozen=True)
class Status:
    """`lag` counts the messages in `topic` that are not stored yet, and is None if the broker did not say.

    `pending` counts stored readings that the days and months do not cover yet. `stations` has each one's
    `last_reading`, when it was `received`, the last day that it has `closed` and its count of `readings`.
    `quarantine` has a `count` and the `last` payload for each `reason`.
    `skill` is by model, step, variable and lead.
    """

    topic: str | None
    lag: int | None
    pending: int
    stations: pl.DataFrame
    quarantine: pl.DataFrame
    skill: pl.DataFrame

    def to_dict(self) -> dict[str, Any]:
        """The same in JSON's types."""
        return {
            k: json.loads(v.write_json()) if isinstance(v, pl.DataFrame) else v for k, v in vars(self).items()
        }


def status(store: str | Path, *, kafka_config: KafkaConfig = None) -> Status:
    """How far a store has come. It asks the broker that `run` last read from for the lag."""
    opened, topic, lag = Store(store), None, None
    if SOURCE in opened.folder.sizes():
        source = json.loads(opened.folder.read(SOURCE))
        topic, kafka = source["topic"], Kafka(source["brokers"], kafka_config, timeout=3)
        with suppress(ConnectionError):
            lag = Subscription(opened, kafka, topic, messages.Rules(opened.days)).lag()
    contents = derive.Contents.of(opened)
    pending = sum(file.rows for file in opened.readings.since(opened.stations.mark(COVERED)))
    rejected = opened.readings.scan(opened.readings.files(REJECTED)).sort("batch", "offset")
    counts = (
        rejected.group_by("reason").agg(count=pl.len(), last=pl.col("payload").last().bin.head(200)).collect()
    )
    shown = pl.Series(
        [(payload or b"").decode(errors="replace") for payload in counts["last"]], dtype=pl.String
    )
    stations = contents.stations.select(
        "station", pl.col("time").alias("last_reading"), "received", "closed", "readings"
    )
    return Status(
        topic,
        lag,
        pending,
        stations,
        counts.with_columns(last=shown).sort("reason"),
        forecasts.live_skill(opened),
    )


def latest(store: str | Path, stations: Sequence[str] | None = None) -> TableResult:
    """Each station's newest forecast from each model, with `provisional`, `issued` and `id`."""
    return TableResult(forecasts.latest(Store(store), stations))


def quarantine(store: str | Path) -> TableResult:
    """Every message that was set aside: its reason, source, partition, offset, time received and payload."""
    table = Store(store).readings
    rows = table.scan(table.files(REJECTED)).sort("batch", "partition", "offset")
    return TableResult(
        rows.select("reason", "source", "partition", "offset", "received", "payload").collect()
    )


def _rows(source: Any, options: Mapping[str, Any]) -> pl.DataFrame:
    """station, variable, time (UTC), utc_offset (null if unknown), step and value."""
    if "freq" in options:
        raise InputError("Readings are streamed and stored at their own step. Leave out --freq.")
    if isinstance(source, reading.Observations):
        source = reading.read(source, variables=options.get("variables"))
        rows = source.table.with_columns(offset=pl.lit(None, pl.Int32), step=pl.lit(source.record.step))
    else:
        rows = reading.readings(source, **options)
    time = pl.col("time").cast(INSTANT) - pl.duration(seconds=pl.col("offset").fill_null(0))
    return rows.with_columns(time=time).rename({"offset": "utc_offset"})


def _dated(source: Any, days: Days, options: Mapping[str, Any]) -> pl.DataFrame:
    rows = _rows(source, {"timezone": days.timezone, **options})
    return messages.with_days(rows.with_columns(pl.col("utc_offset").fill_null(0)), days)
