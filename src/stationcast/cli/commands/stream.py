"""stationcast stream"""

import json
import logging
import signal
from pathlib import Path
from threading import Event
from typing import Annotated, Any

from typer import Argument, Option, Typer

from stationcast.cli import options
from stationcast.cli.options import ENGINE, HORIZON, LOAD, MODEL, READING, SETTINGS, takes
from stationcast.cli.text import aligned, printable

stream = Typer(help="Live readings: publish them, store them and forecast from them.", no_args_is_help=True)

Store = Annotated[str, Argument(metavar="STORE", help="A folder, or an hdfs:// address.")]
Topic = Annotated[str, Option(help="The topic of the readings.")]
KafkaConfig = Annotated[
    Path | None, Option(help="A file of librdkafka's NAME=VALUE settings, as for TLS and SASL.")
]

_SHOWN = 20
_OF_THE_SCHEDULE = ("model", "settings", "load", "horizon", "freq", "variables", "seed")


@stream.command()
@takes(READING)
def publish(
    given: dict[str, Any],
    brokers: Annotated[str, Option(metavar="HOST:PORT", help="Kafka's address.")],
    files: options.FilesOrNone = None,
    example: options.Example = False,
    topic: Topic = "readings",
    rate: Annotated[float | None, Option(help="Readings a second. [default: as fast as it can]")] = None,
    kafka_config: KafkaConfig = None,
) -> None:
    """Replay files into a topic, oldest reading first."""
    from stationcast.api import streaming

    source = options.source(files, example)
    count = streaming.publish(source, brokers, topic=topic, rate=rate, kafka_config=kafka_config, **given)
    print(f"Published {count:,} readings to {topic}.")


@stream.command()
@takes(READING)
def load(
    given: dict[str, Any], store: Store, files: options.FilesOrNone = None, example: options.Example = False
) -> None:
    """Add files to a store, which is made if there is none."""
    from stationcast.api import streaming

    count = streaming.load(options.source(files, example), store, **given)
    print(f"Added {count:,} new readings to {store}.")


@stream.command()
@takes(MODEL, HORIZON, SETTINGS, LOAD, ENGINE, READING)
def run(
    given: dict[str, Any],
    store: Store,
    brokers: Annotated[str | None, Option(metavar="HOST:PORT", help="Read from Kafka.")] = None,
    topic: Topic = "readings",
    forecast_topic: Annotated[str, Option(help="The topic that forecasts are published to.")] = "forecasts",
    kafka_config: KafkaConfig = None,
    watch: Annotated[
        Path | None, Option(metavar="FOLDER", help="Read the files that arrive in a folder.")
    ] = None,
    once: Annotated[bool, Option("--once", help="Stop when all that was waiting has been forecast.")] = False,
    stations: Annotated[
        Path | None, Option(help="A file that lists the only stations to accept, one a line.")
    ] = None,
    accept_loss: Annotated[
        bool, Option("--accept-loss", help="Go on although unread messages are gone.")
    ] = False,
    verify: Annotated[bool, Option(help="Also score each forecast's method on hindcasts.")] = False,
    refit_every: Annotated[
        int | None, Option(help="Periods between fits. [default: 1 month or 30 days]")
    ] = None,
    wait: Annotated[float, Option(help="Seconds to wait for a silent station.")] = 86400,
) -> None:
    """Store a feed, and forecast whenever a day or month closes. It resumes where it was stopped."""
    from stationcast.api import streaming
    from stationcast.core.parallel import limit_jobs

    what = {name: given.pop(name) for name in _OF_THE_SCHEDULE if name in given}
    plan = streaming.schedule(verify=verify, refit_every=refit_every, wait=wait, **what)
    listed = stations.read_text("utf-8-sig", "replace").splitlines() if stations else None
    log, handler = logging.getLogger("stationcast.stream"), logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    with limit_jobs(given.pop("jobs", None)):
        streaming.run(
            store,
            brokers=brokers,
            topic=topic,
            watch=watch,
            forecasts=plan,
            forecast_topic=forecast_topic,
            kafka_config=kafka_config,
            stations=listed and map(str.strip, listed),
            accept_loss=accept_loss,
            once=once,
            stop=_stop_on_signal(),
            **given,
        )


@stream.command()
def status(
    store: Store,
    kafka_config: KafkaConfig = None,
    as_json: Annotated[bool, Option("--json", help="Print all of it as JSON.")] = False,
) -> None:
    """Show the lag, each station's last reading, the quarantine and the live skill."""
    from stationcast.api import streaming

    found = streaming.status(store, kafka_config=kafka_config)
    if as_json:
        print(json.dumps(found.to_dict()))
        return
    if found.topic:
        lag = "unknown, as the broker did not answer" if found.lag is None else f"{found.lag:,} messages"
        print(f"Lag on {found.topic}: {lag}")
    print(
        f"Readings: {found.stations['readings'].sum():,} stored, {found.pending:,} of them not aggregated yet"
    )
    quiet = f", the {_SHOWN} longest silent" * (len(found.stations) > _SHOWN)
    for title, table in {
        f"Stations ({len(found.stations):,}{quiet})": found.stations.sort("last_reading", "station").head(
            _SHOWN
        ),
        f"Quarantined ({found.quarantine['count'].sum():,})": found.quarantine,
        "Live skill" + " (no forecast has been observed yet)" * found.skill.is_empty(): found.skill,
    }.items():
        rows = [{name: _cell(value) for name, value in row.items()} for row in table.iter_rows(named=True)]
        print(f"\n{title}", *(aligned(rows) if rows else ()), sep="\n")


@stream.command()
def forecasts(
    store: Store,
    output: Annotated[Path, Option("--output", "-o", help="The table: .csv, .parquet or .nc.")],
) -> None:
    """Write each station's newest forecast."""
    from stationcast.api import streaming

    streaming.latest(store).write(output)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.2f}"
    text = f"{value:%Y-%m-%d %H:%M}Z" if hasattr(value, "hour") else "" if value is None else str(value)
    return printable(text[:60])


def _stop_on_signal() -> Event:
    """The first Ctrl-C or SIGTERM lets the batch in hand be committed. A second ends the process at once."""
    stop = Event()

    def heard(number: int, _: object) -> None:
        stop.set()
        signal.signal(number, signal.SIG_DFL)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, heard)
    return stop
