"""A store's place in a topic. The offsets live in the commits that hold the readings, and nowhere else."""

import json
from collections.abc import Callable
from typing import TypeAlias

import polars as pl

from stationcast.core.errors import InputError
from stationcast.core.model import seed_of
from stationcast.engines.stream.kafka import Kafka, log
from stationcast.store import readings
from stationcast.store.delta import File, Table
from stationcast.store.messages import Payloads, Rules, parse
from stationcast.store.tables import Store

SOURCE = "source.json"

Written: TypeAlias = tuple[list[File], dict[int, int]]
"""Files, and by partition the offset after the last message in them."""


class Subscription:
    """With `accept_loss`, messages gone from the topic are noted in the quarantine and passed over."""

    def __init__(
        self, store: Store, kafka: Kafka, topic: str, rules: Rules, accept_loss: bool = False
    ) -> None:
        self.store, self.kafka, self.topic, self.rules = store, kafka, topic, rules
        self.accept_loss = accept_loss
        self.id, self.partitions = "", 0

    def _mark(self, partition: int) -> str:
        return f"kafka/{self.topic}/{self.id}/{partition}"

    def positions(self) -> list[int]:
        """The next offset of each partition."""
        table = self.store.readings.refresh()
        return [table.mark(self._mark(partition)) or 0 for partition in range(self.partitions)]

    def ends(self) -> list[int]:
        return self.kafka.offsets(self.topic, self.partitions, end=True)

    def lag(self) -> int | None:
        """Messages that are in the topic and not in the store."""
        if not (found := self.kafka.describe(self.topic)):
            return None
        self.id, self.partitions = found
        return sum(
            max(end - position, 0) for position, end in zip(self.positions(), self.ends(), strict=True)
        )

    def begin(self) -> None:
        """Compare the store with the topic, and stop if the topic no longer holds all that is unread."""
        while not self._agreed():
            pass
        self.accept_loss = False  # it was given for a loss that is known, not for any later one
        self.store.folder.write(
            SOURCE, json.dumps({"brokers": self.kafka.brokers, "topic": self.topic}).encode()
        )

    def _agreed(self) -> bool:
        self.id, self.partitions = self.kafka.ensure(self.topic)
        table, name = self.store.readings.refresh(), f"kafka/{self.topic}"
        known, marks, losses = table.mark(name), {}, []
        if known != seed_of(self.id):
            marks[name] = (known, seed_of(self.id))
            if known is not None:
                losses.append("the topic was deleted and made anew")
        firsts = self.kafka.offsets(self.topic, self.partitions, end=False)
        for partition, (first, end) in enumerate(zip(firsts, self.ends(), strict=True)):
            position = table.mark(self._mark(partition))
            if position is None or not first <= position <= end:
                marks[self._mark(partition)] = (position, first)
            if name not in marks and (position or 0) < first:
                losses.append(
                    f"partition {partition} has dropped {first - (position or 0):,} unread messages"
                )
            elif (position or 0) > end:
                losses.append(f"partition {partition} ends at {end:,}, though {position:,} were read")
        if losses and not self.accept_loss:
            raise InputError(
                f"Readings may be lost from the topic {self.topic}: {'; '.join(losses)}. "
                "Give --accept-loss once to go on from what it holds, then send the missing readings again."
            )
        for loss in losses:
            log.warning("Going on although %s.", loss)
        notes = pl.DataFrame({"payload": [loss.encode() for loss in losses]}, {"payload": pl.Binary})
        notes = notes.with_columns(reason=pl.lit("lost from the topic"))
        return not marks or readings.append(table, notes, self.topic, marks)

    def check(self) -> None:
        if self.kafka.describe(self.topic) != (self.id, self.partitions):
            raise ConnectionError(f"The topic {self.topic} was deleted or has more partitions")

    def commit(self, write: Callable[[list[int], int], Written]) -> None:
        """Store a batch exactly once. `write` gets the positions and a batch number, and is called again if a
        rival stores some of the same messages first."""
        table = self.store.readings
        while True:
            positions = self.positions()
            files, ends = write(positions, table.version + 1)
            self.check()  # the offsets of a new topic would mean nothing here
            marks = {self._mark(partition): (positions[partition], end) for partition, end in ends.items()}
            if not marks or table.commit(files, marks):
                return


def write_messages(
    table: Table,
    topic: str,
    rules: Rules,
    payloads: Payloads,
    places: pl.DataFrame,
    positions: list[int],
    batch: int,
) -> Written:
    """Parse and write the messages that are not stored yet. `places` has each one's partition and offset."""
    if places["partition"].max() >= len(positions):  # type: ignore[operator]
        raise ConnectionError(f"The topic {topic} has more partitions")
    new = places["offset"] >= pl.Series(positions).gather(places["partition"])
    rows = parse(payloads, rules).hstack(places).filter(new)
    ends = rows.group_by("partition").agg(pl.col("offset").max() + 1)
    return readings.write(table, rows, topic, batch), dict(ends.rows())
