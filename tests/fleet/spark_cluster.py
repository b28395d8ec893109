"""A standalone Spark cluster on loopback, from conda-forge's pyspark."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

import pytest
from fleet.stores import BIN

ROOT = BIN.parents[1]
JOB = ROOT / "userspace/fleet/spark/wideprof_spark.py"
PYSPARK = "4.1.2"


def install() -> Path:
    folder = ROOT / f"build/pyspark-{PYSPARK}"
    if not shutil.which("java"):
        subprocess.run([ROOT / "scripts/install-packages", "spark"], check=True)
    if not (folder / "bin/spark-submit").exists():
        if not shutil.which("micromamba"):
            pytest.fail("pyspark comes from conda-forge: install micromamba")
        command = ["micromamba", "create", "-qy", "-c", "conda-forge", "-p", str(folder)]
        subprocess.run([*command, f"pyspark={PYSPARK}", "python=3.11"], check=True)
    return folder


def wait_for(what: str, has_happened: Callable[[], object]) -> None:
    deadline = time.monotonic() + 180
    while not has_happened():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)


def kill_session(leader: "subprocess.Popen[bytes]") -> None:
    """As if its machine had died. Spark's Python workers leave the process group, but not this."""
    for _ in range(3):
        for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
            with contextlib.suppress(ProcessLookupError):
                if os.getsid(pid) == leader.pid:
                    os.kill(pid, signal.SIGKILL)
    leader.wait()


class Cluster:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.daemons: dict[str, subprocess.Popen[bytes]] = {}
        prefix = install()
        self.home = prefix / "lib/python3.11/site-packages/pyspark"
        self.environment = os.environ | {
            "SPARK_HOME": str(self.home),
            "SPARK_SCALA_VERSION": "2.13",
            "SPARK_LOCAL_IP": "127.0.0.1",
            "SPARK_LOCAL_DIRS": str(folder),
            "SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false",
            "PYSPARK_PYTHON": str(prefix / "bin/python"),
            "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        }
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"spark://127.0.0.1:{self.port}"

    def start(self, workers: list[str]) -> None:
        self.start_daemon("master", "master.Master", "--port", self.port)
        wait_for("the master", lambda: "elected leader" in self.log("master"))
        for name in workers:
            resources = ["--cores", 1, "--memory", "1g", "--work-dir", self.folder / name]
            self.start_daemon(name, "worker.Worker", *resources, self.url)
        wait_for("workers", lambda: self.log("master").count("Registering worker") >= len(workers))

    def start_daemon(self, name: str, kind: str, *arguments: object) -> None:
        command = [self.home / "bin/spark-class", f"org.apache.spark.deploy.{kind}"]
        command += ["--host", "127.0.0.1", "--webui-port", "0", *map(str, arguments)]
        with open(self.folder / f"{name}.log", "wb") as log:
            self.daemons[name] = subprocess.Popen(
                command,
                env=self.environment | {"WORKER_NAME": name},
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def log(self, name: str) -> str:
        return (self.folder / f"{name}.log").read_text(errors="replace")

    def kill(self, name: str) -> None:
        kill_session(self.daemons.pop(name))

    def submit(self, *arguments: object) -> "subprocess.Popen[str]":
        """Its stderr goes to the log "job"."""
        settings = ["spark.ui.enabled=false", "spark.sql.shuffle.partitions=2"]
        settings += [f"spark.cores.max={len(self.daemons) - 1}"]
        settings += ["spark.scheduler.minRegisteredResourcesRatio=1"]
        command = [self.home / "bin/spark-submit", "--master", self.url]
        command += [word for setting in settings for word in ("--conf", setting)]
        with open(self.folder / "job.log", "wb") as log:
            return subprocess.Popen(
                [*command, JOB, *map(str, arguments)],
                env=self.environment,
                cwd=self.folder,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
