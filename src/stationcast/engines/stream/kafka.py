"""A Kafka cluster: its settings and secrets, its topics, and messages sent to them."""

import logging
import re
import time
from collections.abc import Iterable, Mapping
from concurrent.futures import wait
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from confluent_kafka import (
    Consumer,
    IsolationLevel,
    KafkaError,
    KafkaException,
    Producer,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, NewTopic, OffsetSpec

from stationcast.core.errors import InputError

log = logging.getLogger("stationcast.stream")

SECRET = "password|secret|token|jaas|passphrase|key[._]pem|keystore[._]key|oauthbearer[._]config"
"""Matches the names of settings whose values no log or message may show."""
PARTITIONS = 8
_FOR_SPARK = "kafka."
_SAME_IN_JAVA = ("security.protocol", "ssl.key.password", "ssl.endpoint.identification.algorithm")


class Kafka:
    """`settings` are librdkafka's, or a file of NAME=VALUE lines. Those named 'kafka.*' are for Spark."""

    def __init__(
        self, brokers: str, settings: Mapping[str, str] | str | Path | None = None, timeout: float = 15
    ) -> None:
        self.brokers, self.timeout = brokers, timeout
        self._settings = (
            dict(settings or {}) if not isinstance(settings, str | Path) else _read(Path(settings))
        )
        self._trouble, self._refused = "", False

    def redact(self, text: object) -> str:
        text = str(text)
        for name, value in self._settings.items():
            if re.search(SECRET, name) and value:
                for secret in (value, *re.findall(r'"([^"]+)"', value)):
                    text = text.replace(secret, "[secret]")
        return text

    def _client(self, kind: type, defaults: Mapping[str, Any], fixed: Mapping[str, Any]) -> Any:
        """The user's settings go over `defaults`, and under the `fixed` ones that exactness needs."""
        own = {name: value for name, value in self._settings.items() if not name.startswith(_FOR_SPARK)}
        # The library's own log, which would go straight to stderr, is handed to `log` below.
        shared = {"bootstrap.servers": self.brokers, "logger": self, "reconnect.backoff.max.ms": 1000}
        try:
            return kind({**defaults, **own, **fixed, **shared})
        except KafkaException as error:
            raise InputError(f"Kafka settings: {self.redact(error.args[0].str())}") from None

    def log(self, level: int, form: str, *arguments: Any) -> None:
        text = self.redact(form % arguments)
        if level >= logging.ERROR:
            self._trouble = text
        log.debug(text)

    @cached_property
    def _admin(self) -> AdminClient:
        return self._client(AdminClient, {}, {"error_cb": self._note})

    def consumer(self) -> Consumer:
        """A consumer whose position is the store's, never the broker's, and which stops at a gap."""
        quick = {"group.id": "stationcast", "fetch.queue.backoff.ms": 10, "queued.min.messages": 200_000}
        exact = {"enable.auto.commit": False, "enable.auto.offset.store": False, "auto.offset.reset": "error"}
        return self._client(Consumer, quick, exact)

    @cached_property
    def _producer(self) -> Producer:
        # Java clients put a key in the same partition, so a station's messages stay in order.
        usual = {"partitioner": "murmur2_random", "compression.type": "lz4", "linger.ms": 10}
        return self._client(Producer, usual, {"enable.idempotence": True})

    def _note(self, error: KafkaError) -> None:
        if error.code() in (KafkaError._AUTHENTICATION, KafkaError._SSL):
            self._trouble, self._refused = self.redact(error.str()), True

    def _answer(self, future: Any) -> Any:
        """An admin request's result. A refused login or certificate ends the wait, since it will recur."""
        self._admin.poll(0)
        self._refused = False
        while not wait([future], 0.2).done:
            self._admin.poll(0)
            if self._refused:
                raise ConnectionError(f"Kafka at {self.brokers}: {self._trouble}")
        try:
            return future.result()
        except KafkaException as error:
            self._admin.poll(0)
            cause, trouble = error.args[0], self._trouble
            if cause.code() in (KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError.TOPIC_ALREADY_EXISTS):
                raise
            raise ConnectionError(self.redact(f"Kafka at {self.brokers}: {cause.str()}. {trouble}")) from None

    def describe(self, topic: str) -> tuple[str, int] | None:
        """A topic's id, which changes if it is made anew, and its number of partitions."""
        if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", topic):
            raise InputError(f"{topic!r} cannot name a topic. Use letters, digits, '.', '_' and '-'.")
        with suppress(KafkaException):
            asked = self._admin.describe_topics(TopicCollection([topic]), request_timeout=self.timeout)
            found = self._answer(asked[topic])
            return str(found.topic_id), len(found.partitions)
        return None

    def ensure(self, topic: str) -> tuple[str, int]:
        """`describe`, after making the topic if there is none."""
        while not (found := self.describe(topic)):
            with suppress(KafkaException):
                asked = self._admin.create_topics([NewTopic(topic, PARTITIONS)], request_timeout=self.timeout)
                self._answer(asked[topic])
                log.info("Made the topic %s with %d partitions.", topic, PARTITIONS)
            time.sleep(0.1)
        return found

    def offsets(self, topic: str, partitions: int, end: bool) -> list[int]:
        """Each partition's first offset, or the one after its last committed message."""
        where = OffsetSpec.latest() if end else OffsetSpec.earliest()
        keys = [TopicPartition(topic, partition) for partition in range(partitions)]
        asked = self._admin.list_offsets(
            dict.fromkeys(keys, where),
            isolation_level=IsolationLevel.READ_COMMITTED,
            request_timeout=self.timeout,
        )
        try:
            return [self._answer(asked[key]).offset for key in keys]
        except KafkaException:  # as when it was just made or deleted, or the broker is still starting
            raise ConnectionError(f"Kafka at {self.brokers} does not serve the topic {topic} now") from None

    def send(self, topic: str, messages: Iterable[tuple[str, str]], rate: float | None = None) -> int:
        """Send keys and values, at most `rate` a second. Gives their count once the broker has them."""
        producer, failures = self._producer, []
        count, began = 0, time.monotonic()

        def delivered(error: KafkaError | None, _: object) -> None:
            if error:
                failures.append(error)

        for key, value in messages:
            if rate and (early := began + count / rate - time.monotonic()) > 0.001:
                time.sleep(early)
            while not failures:
                try:
                    producer.produce(topic, value, key, on_delivery=delivered)
                    break
                except BufferError:
                    producer.poll(0.1)
            if failures:
                break
            count += 1
            if count % 1024 == 0 or rate:
                producer.poll(0)
        while producer.flush(0.5):  # in short turns, so that Ctrl-C is heard
            pass
        if failures:
            del self._producer
            raise ConnectionError(
                self.redact(
                    f"Kafka at {self.brokers} did not confirm {len(failures):,} of {count:,} messages: "
                    f"{failures[0].str()}. Send them all again: a resent reading counts once."
                )
            )
        return count

    def for_spark(self) -> dict[str, str]:
        """The same connection as options of Spark's Kafka source, whose client is the Java one."""
        given = self._settings
        java = {name: given[name] for name in _SAME_IN_JAVA if name in given}
        if java.get("ssl.endpoint.identification.algorithm") == "none":
            java["ssl.endpoint.identification.algorithm"] = ""
        if mechanism := given.get("sasl.mechanism") or given.get("sasl.mechanisms"):
            java["sasl.mechanism"] = mechanism
        if "sasl.password" in given:
            module = "scram.ScramLoginModule" if "SCRAM" in (mechanism or "") else "plain.PlainLoginModule"
            user, word = (
                re.sub(r'(["\\])', r"\\\1", given.get(f"sasl.{n}", "")) for n in ("username", "password")
            )
            login = f'org.apache.kafka.common.security.{module} required username="{user}" password="{word}";'
            java["sasl.jaas.config"] = login
        # As text, certificates reach executors that do not have the files.
        for ours, store, theirs in (
            ("ca", "truststore", "certificates"),
            ("certificate", "keystore", "certificate.chain"),
            ("key", "keystore", "key"),
        ):
            file = given.get(f"ssl.{ours}.location")
            if text := Path(file).read_text("utf-8") if file else given.get(f"ssl.{ours}.pem"):
                java |= {f"ssl.{store}.type": "PEM", f"ssl.{store}.{theirs}": text}
        java |= {"bootstrap.servers": self.brokers, "isolation.level": "read_committed"}
        own = {name: value for name, value in given.items() if name.startswith(_FOR_SPARK)}
        return {_FOR_SPARK + name: value for name, value in java.items()} | own


def _read(file: Path) -> dict[str, str]:
    settings = {}
    for number, line in enumerate(file.read_text(encoding="utf-8-sig", errors="replace").splitlines(), 1):
        name, equals, value = line.partition("=")
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        # The line is not shown, since it may be a password.
        if not equals or not re.fullmatch(
            r"[a-z0-9_]+(\.[a-z0-9_]+)+|debug|acks|partitioner|log_level", name.strip()
        ):
            raise InputError(f"{file}, line {number}: write a Kafka setting as NAME=VALUE.")
        settings[name.strip()] = value.strip()
    return settings
