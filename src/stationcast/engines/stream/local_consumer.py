"""Reads a topic into the store in this process: one thread fetches while another parses and commits."""

import time
from array import array
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from functools import partial
from threading import Event

import numpy as np
import polars as pl
from confluent_kafka import KafkaError, Message, TopicPartition

from stationcast.engines.stream.subscription import Subscription, write_messages
from stationcast.store.messages import Payloads

_BATCH = 250_000
_INTERVAL = 0.5  # the fewest seconds between commits that are not full
_CHECK_EVERY = 5
# Messages are freed before this many new objects would set off Python's garbage collector.
_FETCH = 500


def consume(subscription: Subscription, stop: Event, once: bool) -> None:
    """Store messages until `stop`, or with `once` until those that were in the topic at the start are in."""
    subscription.begin()
    topic, positions = subscription.topic, subscription.positions()
    ends = subscription.ends()
    assigned = [TopicPartition(topic, partition, position) for partition, position in enumerate(positions)]
    with closing(subscription.kafka.consumer()) as consumer, ThreadPoolExecutor(1) as writer:
        consumer.assign(assigned)
        payloads = Payloads()
        partitions, offsets = array("i"), array("q")
        busy: Future[None] = writer.submit(lambda: None)
        committed = 0.0
        while True:
            messages = consumer.consume(_FETCH, 0.02)
            if any(map(Message.error, messages)):
                _fail(subscription, next(filter(None, map(Message.error, messages))))
            payloads.extend(list(map(Message.value, messages)))
            partitions.fromlist(list(map(Message.partition, messages)))  # type: ignore[arg-type]
            offsets.fromlist(list(map(Message.offset, messages)))  # type: ignore[arg-type]
            last = stop.is_set()
            if once and len(messages) < _FETCH:
                reached = (max(at.offset, positions[at.partition]) for at in consumer.position(assigned))
                last |= all(at >= end for at, end in zip(reached, ends, strict=True))
            del messages
            idle = time.monotonic() - committed
            if payloads and (last or len(payloads) >= _BATCH or (idle > _INTERVAL and busy.done())):
                busy.result()
                places = pl.DataFrame({"partition": np.asarray(partitions), "offset": np.asarray(offsets)})
                table, rules = subscription.store.readings, subscription.rules
                write = partial(write_messages, table, topic, rules, payloads, places)
                busy = writer.submit(subscription.commit, write)
                payloads, partitions, offsets, committed = (
                    Payloads(),
                    array("i"),
                    array("q"),
                    time.monotonic(),
                )
            elif busy.done():
                busy.result()
                if idle > _CHECK_EVERY:
                    subscription.check()
                    committed = time.monotonic() - _INTERVAL
            if last:
                return busy.result()


def _fail(subscription: Subscription, error: KafkaError) -> None:
    """Starting again from the store's positions mends a passing fault, and reports a loss."""
    raise ConnectionError(subscription.kafka.redact(f"Kafka at {subscription.kafka.brokers}: {error.str()}"))
