"""Starts and stops the servers. Each is a JVM of its own, so that a test can kill one alone."""

import base64
import hashlib
import json
import os
import socket
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, build_opener

import psutil

HERE = Path(__file__).parent
STATE = HERE.parent / ".stack"
HOST = "127.0.0.1"
WORKERS = 2
# Several JVMs on a few cores start sooner without the optimising compiler and the parallel collectors.
QUICK = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")
_COPY = "org.apache.maven.plugins:maven-dependency-plugin:3.11.0:copy-dependencies"


def jars(name: str) -> Path:
    """The folder of jars that `stack/NAME/pom.xml` lists, fetched once for each version of that file."""
    pom = HERE / name / "pom.xml"
    folder = STATE / "jars" / f"{name}-{hashlib.sha256(pom.read_bytes()).hexdigest()[:8]}"
    if not folder.is_dir():
        scratch = folder.with_suffix(f".{os.getpid()}")
        options = ["-DincludeScope=runtime", f"-DoutputDirectory={scratch}"]
        subprocess.run(["mvn", "-B", "-q", "-f", pom, _COPY, *options], check=True, cwd=HERE)
        with suppress(OSError):  # another launcher was quicker
            scratch.rename(folder)
    return folder


def until(ready: Callable[[], Any], what: str, seconds: float = 240) -> Any:
    """The first true result of `ready`."""
    deadline = time.monotonic() + seconds
    while not (result := ready()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"{what} took more than {seconds} s")
        time.sleep(0.2)
    return result


class Stack:
    """Servers whose data, logs, ports and process ids are in `folder`, so that any process can stop them."""

    spark_flags: tuple[str, ...] = QUICK
    """Java's flags for drivers and executors."""

    def __init__(self, folder: Path = STATE / "cluster", *, datanodes: int = 2) -> None:
        self.folder = folder.resolve()
        self.folder.mkdir(parents=True, exist_ok=True)
        self._file = self.folder / "state.json"
        self._state: dict[str, Any] = {"ports": {}, "processes": {}, "datanodes": datanodes}
        if self._file.exists():
            self._state = json.loads(self._file.read_text())

    @property
    def brokers(self) -> str:
        return self.address("kafka")

    @property
    def hdfs(self) -> str:
        return f"hdfs://{self.address('namenode')}"

    @property
    def master(self) -> str:
        return f"spark://{self.address('master')}"

    def address(self, name: str) -> str:
        return f"{HOST}:{self._port(name)}"

    def environment(self) -> dict[str, str]:
        """What a client of these servers needs. The settings are those of any Hadoop or Spark client."""
        return {
            "HADOOP_CONF_DIR": str(self.folder / "hadoop"),
            "SPARK_CONF_DIR": str(self.folder / "spark"),
            "SPARK_LOCAL_IP": HOST,
        }

    def up(self, *systems: str) -> None:
        """Start whatever is not running of 'kafka', 'hdfs' and 'spark' (all by default), and wait for it."""
        servers = {
            "kafka": ["kafka"],
            "hdfs": ["namenode", *(f"datanode{n}" for n in range(self._state["datanodes"]))],
            "spark": ["master", *(f"worker{n}" for n in range(WORKERS))],
        }
        checks = {"kafka": self._kafka_ready, "hdfs": self._hdfs_ready, "spark": self._spark_ready}
        self._configure_clients()
        for system in systems or servers:
            for name in servers[system]:
                self.start(name)
        for system in systems or servers:
            until(lambda s=system: self._alive(servers[s]) and checks[s](), f"Starting {system}")

    def start(self, name: str) -> None:
        """Start one server on its earlier ports and data, without waiting."""
        if self.process(name):
            return
        kind = name.rstrip("0123456789")
        command = getattr(self, f"_{kind}")(name)
        spark = {
            "SPARK_HOME": str(_spark_home()),
            "SPARK_SCALA_VERSION": "2.13",
            "PYSPARK_PYTHON": sys.executable,
        }
        with self._log(name).open("ab") as log:
            child = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.folder,
                env=os.environ | self.environment() | spark,
                start_new_session=True,
            )
        self._state["processes"][name] = [child.pid, psutil.Process(child.pid).create_time()]
        self._save()

    def process(self, name: str) -> psutil.Process | None:
        """A running server. The start time tells it from a later process with the same id."""
        with suppress(KeyError, psutil.Error):
            pid, started = self._state["processes"][name]
            found = psutil.Process(pid)
            if abs(found.create_time() - started) < 2 and found.status() != psutil.STATUS_ZOMBIE:
                return found
        return None

    def processes(self) -> list[psutil.Process]:
        return [found for name in self._state["processes"] if (found := self.process(name))]

    def kill(self, name: str) -> None:
        """kill -9 one server, with the executors that it started."""
        if found := self.process(name):
            for member in [found, *found.children(recursive=True)]:
                with suppress(psutil.Error):
                    member.kill()
            until(lambda: not self.process(name), f"Stopping {name}")

    def down(self) -> None:
        for name in reversed(self._state["processes"]):
            self.kill(name)

    def _alive(self, names: list[str]) -> bool:
        for name in names:
            if not self.process(name):
                raise RuntimeError(f"{name} has stopped:\n{self._log(name).read_text()[-3000:]}")
        return True

    def _log(self, name: str) -> Path:
        return self.folder / f"{name}.log"

    def _save(self) -> None:
        self._file.write_text(json.dumps(self._state, indent=1))

    def _port(self, name: str) -> int:
        """A free port, kept for restarts. It lies below those given to outgoing connections."""
        ports = self._state["ports"]
        while name not in ports:
            port = 20000 + uuid.uuid4().int % 12000
            with socket.socket() as probe, suppress(OSError):
                probe.bind((HOST, port))
                if port not in ports.values():
                    ports[name] = port
                    self._save()
        return int(ports[name])

    def _java(self, heap: int, classpath: list[Path], *arguments: object) -> list[str]:
        flags = [*QUICK, f"-Xmx{heap}m", "-Djava.net.preferIPv4Stack=true"]
        opens = "--add-opens=java.base/java.lang=ALL-UNNAMED"
        return ["java", *flags, opens, "-cp", os.pathsep.join(map(str, classpath)), *map(str, arguments)]

    def _run_once(self, name: str, command: list[str]) -> None:
        with self._log(name).open("ab") as log:
            subprocess.run(command, stdout=log, stderr=log, cwd=self.folder, check=True)

    def _configure_clients(self) -> None:
        hadoop, spark = self.folder / "hadoop", self.folder / "spark"
        for folder in (hadoop, spark):
            folder.mkdir(exist_ok=True)
        hdfs = {
            "dfs.replication": min(self._state["datanodes"], 2),
            "dfs.namenode.rpc-address": self.address("namenode"),
            "dfs.namenode.http-address": self.address("namenode-http"),
            "dfs.namenode.name.dir": self.folder / "namenode",
            "dfs.namenode.safemode.extension": 0,
            "dfs.namenode.heartbeat.recheck-interval": 1000,
            "dfs.namenode.datanode.registration.ip-hostname-check": "false",
            "dfs.heartbeat.interval": "1s",
            # Or each close of a file sleeps 0.5 s for the block report. It works from two replicas up.
            "dfs.namenode.file.close.num-committed-allowed": 1,
            "dfs.datanode.hostname": HOST,
            "dfs.datanode.synconclose": "true",  # otherwise a closed file does not survive a power cut
        }
        entries = "".join(
            f"<property><name>{k}</name><value>{v}</value></property>\n" for k, v in hdfs.items()
        )
        (hadoop / "hdfs-site.xml").write_text(f"<configuration>\n{entries}</configuration>\n")
        (hadoop / "core-site.xml").write_text("<configuration/>\n")
        (hadoop / "log4j.properties").write_text(
            "log4j.rootLogger=WARN,console\nlog4j.appender.console=org.apache.log4j.ConsoleAppender\n"
            "log4j.appender.console.layout=org.apache.log4j.SimpleLayout\n"
        )
        flags = " ".join([*self.spark_flags, "-Djava.net.preferIPv4Stack=true"])
        connector = os.pathsep.join(map(str, sorted(jars("spark").iterdir())))
        defaults = {
            "spark.driver.host": HOST,
            "spark.driver.bindAddress": HOST,
            "spark.driver.memory": "1g",
            "spark.executor.memory": "768m",
            "spark.driver.extraJavaOptions": flags,
            "spark.executor.extraJavaOptions": flags,
            "spark.driver.extraClassPath": connector,
            "spark.executor.extraClassPath": connector,
            "spark.local.dir": spark / "scratch",
        }
        (spark / "spark-defaults.conf").write_text("".join(f"{k} {v}\n" for k, v in defaults.items()))

    def _kafka(self, name: str) -> list[str]:
        plain, secured, controller = (self.address(port) for port in ("kafka", "kafka-sasl", "controller"))
        password = self._state.setdefault("password", uuid.uuid4().hex)
        settings = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "listeners": f"PLAINTEXT://{plain},SASL://{secured},CONTROLLER://{controller}",
            "advertised.listeners": f"PLAINTEXT://{plain},SASL://{secured}",
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,SASL:SASL_SSL,CONTROLLER:PLAINTEXT",
            "ssl.keystore.location": self._keystore(name, password),
            "ssl.keystore.password": password,
            "ssl.keystore.type": "PKCS12",
            "listener.name.sasl.sasl.enabled.mechanisms": "PLAIN",
            "listener.name.sasl.plain.sasl.jaas.config": (
                f'org.apache.kafka.common.security.plain.PlainLoginModule required user_station="{password}";'
            ),
            "controller.listener.names": "CONTROLLER",
            "inter.broker.listener.name": "PLAINTEXT",
            "controller.quorum.voters": f"1@{controller}",
            "log.dirs": self.folder / "kafka",
            "auto.create.topics.enable": "false",
            "group.initial.rebalance.delay.ms": 0,
            "log.cleaner.dedupe.buffer.size": 8 << 20,
            "offsets.topic.num.partitions": 1,
            "offsets.topic.replication.factor": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
            "share.coordinator.state.topic.replication.factor": 1,
            "share.coordinator.state.topic.min.isr": 1,
        }
        file = self.folder / "kafka.properties"
        file.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        java = self._java(512, [jars("kafka") / "*"], "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn")
        if not (self.folder / "kafka" / "meta.properties").exists():
            cluster = (
                "A" + base64.urlsafe_b64encode(uuid.uuid4().bytes).decode()[1:22]
            )  # never a leading dash
            self._run_once(name, [*java, "kafka.tools.StorageTool", "format", "-t", cluster, "-c", str(file)])
        return [*java, "kafka.Kafka", str(file)]

    def _keystore(self, name: str, password: str) -> Path:
        """A self-signed certificate for this machine's loopback address."""
        file = self.folder / "broker.p12"
        keytool = [
            "keytool",
            *(f"-J{flag}" for flag in QUICK),
            "-keystore",
            str(file),
            "-storepass",
            password,
        ]
        if not file.exists():
            subject = ["-dname", f"CN={HOST}", "-ext", f"SAN=ip:{HOST}"]
            self._run_once(name, [*keytool, "-genkeypair", "-keyalg", "EC", "-validity", "3650", *subject])
            self._run_once(name, [*keytool, "-exportcert", "-rfc", "-file", "broker.pem"])
        return file

    def sasl(self) -> dict[str, str]:
        """Client settings for the broker's second listener, which has TLS and asks for a password."""
        return {
            "bootstrap.servers": self.address("kafka-sasl"),
            "security.protocol": "SASL_SSL",
            "ssl.ca.location": str(self.folder / "broker.pem"),
            "sasl.mechanism": "PLAIN",
            "sasl.username": "station",
            "sasl.password": self._state["password"],
        }

    def _hadoop(self, main: str, *arguments: object) -> list[str]:
        classpath = [self.folder / "hadoop", jars("hdfs") / "*"]
        return self._java(256, classpath, f"org.apache.hadoop.hdfs.server.{main}", *arguments)

    def _namenode(self, name: str) -> list[str]:
        command = self._hadoop("namenode.NameNode", f"-Dfs.defaultFS={self.hdfs}")
        if not (self.folder / "namenode" / "current").exists():
            self._run_once(name, [*command, "-format", "-nonInteractive"])
        return command

    def _datanode(self, name: str) -> list[str]:
        return self._hadoop(
            "datanode.DataNode",
            f"-Dfs.defaultFS={self.hdfs}",
            f"-Ddfs.datanode.data.dir={self.folder / name}",
            f"-Ddfs.datanode.address={self.address(name)}",
            f"-Ddfs.datanode.http.address={self.address(f'{name}-http')}",
            f"-Ddfs.datanode.ipc.address={self.address(f'{name}-ipc')}",
        )

    def _spark(self, name: str, main: str, *arguments: object) -> list[str]:
        return self._java(
            256,
            [_spark_home() / "jars" / "*"],
            "-Dspark.master.rest.enabled=false",
            "-Dspark.worker.cleanup.enabled=true",
            f"org.apache.spark.deploy.{main}",
            *("--host", HOST, "--port", self._port(name), "--webui-port", self._port(f"{name}-http")),
            *arguments,
        )

    def _master(self, name: str) -> list[str]:
        return self._spark(name, "master.Master")

    def _worker(self, name: str) -> list[str]:
        until(lambda: self._alive(["master"]) and self._json("master-http", "json/"), "Starting the master")
        resources = ("--cores", 1, "--memory", "1g", "--work-dir", self.folder / name)
        return self._spark(name, "worker.Worker", *resources, self.master)

    def _json(self, server: str, path: str) -> Any:
        with suppress(OSError, ValueError):
            url = f"http://{self.address(server)}/{path}"
            with build_opener(ProxyHandler({})).open(url, timeout=5) as answer:
                return json.load(answer)
        return None

    def _kafka_ready(self) -> bool:
        from confluent_kafka import KafkaException
        from confluent_kafka.admin import AdminClient

        with suppress(KafkaException):
            admin = AdminClient({"bootstrap.servers": self.brokers, "log_level": 0})
            found = admin.list_topics(timeout=2)
            led = all(p.leader >= 0 for topic in found.topics.values() for p in topic.partitions.values())
            return bool(found.brokers) and led
        return False

    def namenode_state(self) -> dict[str, Any]:
        """The NameNode's own figures, such as NumLiveDataNodes and FSState; empty while it is down."""
        found = self._json("namenode-http", "jmx?qry=Hadoop:service=NameNode,name=FSNamesystemState")
        return dict(found["beans"][0]) if found and found["beans"] else {}

    def _hdfs_ready(self) -> bool:
        state = self.namenode_state()
        return state.get("FSState") == "Operational" and state["NumLiveDataNodes"] == self._state["datanodes"]

    def _spark_ready(self) -> bool:
        return bool((self._json("master-http", "json/") or {}).get("aliveworkers") == WORKERS)


def _spark_home() -> Path:
    spec = find_spec("pyspark")
    assert spec and spec.origin, "The cluster needs the 'spark' extra."
    return Path(spec.origin).parent


@contextmanager
def running(folder: Path, *systems: str, datanodes: int = 2) -> Iterator[Stack]:
    """Servers that last as long as the block."""
    with ExitStack() as cleanup:
        stack = Stack(folder, datanodes=datanodes)
        cleanup.callback(stack.down)
        stack.up(*systems)
        yield stack
