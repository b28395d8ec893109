"""One collector and 1,000 simulated hosts on loopback, over TLS."""

import os
import re
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.commands import BenchError, built, output
from benchmarks.figure import Figure
from benchmarks.recorder import Tool
from collector.credentials import make_certificate, make_token
from collector.simulated_hosts import SimulatedFleet, SimulatedHost

_THREADS = {"network": "network", "storing": "writer", "all": ""}
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class _Collector:
    def __init__(self, folder: Path, hosts: list[SimulatedHost], interval_s: float) -> None:
        self.store = folder / f"fleet-{len(hosts)}"
        (folder / "hosts").write_text("".join(f"{host.address} zone=north\n" for host in hosts))
        (folder / "fleet.toml").write_text(
            '[credentials]\nca = "ca.pem"\ntoken_file = "token"\n'
            f'[collect]\ninterval = "{interval_s}s"\n[metrics]\nlisten = "127.0.0.1:0"\n'
        )
        command = [built("wideprof-fleet", "bin/wideprof-fleet"), Path("collect")]
        flags = ["--store", str(self.store), "--inventory", "hosts", "--config", "fleet.toml"]
        with (folder / "log").open("w") as log:
            self.process = subprocess.Popen([*map(str, command), *flags], cwd=folder, stderr=log)
        while not (found := re.search(r"metrics at (\S+)\n", (folder / "log").read_text())):
            if self.process.poll() is not None:
                raise BenchError((folder / "log").read_text())
            time.sleep(0.01)
        self.url = found[1]

    def metric(self, name: str) -> float:
        text = _DIRECT.open(self.url).read().decode()
        return sum(map(float, re.findall(rf"^wideprof_collector_{name}\S* (\S+)", text, re.M)))

    def wait_until(self, name: str, value: int) -> None:
        deadline = time.monotonic() + 600
        while self.metric(name) < value:
            if time.monotonic() > deadline:
                raise BenchError(f"{name} stayed at {self.metric(name)}, below {value}")
            time.sleep(0.2)

    def cpu_s(self, thread_name: str = "") -> float:
        """Of the whole process, or of the threads of that name."""
        home = Path(f"/proc/{self.process.pid}")
        ticks = 0
        for folder in (home / "task").iterdir() if thread_name else [home]:
            try:
                name, _, rest = (folder / "stat").read_text().rpartition(")")
            except (FileNotFoundError, ProcessLookupError):
                continue
            ticks += sum(map(int, rest.split()[11:13])) if name.endswith(thread_name) else 0
        return ticks / os.sysconf("SC_CLK_TCK")

    def peak_mb(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.findall(r"VmHWM:\s+(\d+)", status)[0]) * 1024 / 1e6


def _run(folder: Path, hosts: list[SimulatedHost], dump: bytes, turns: int) -> Iterator[Figure]:
    def ours(name: str, unit: str, value: float, at_most: float | None = None) -> Figure:
        return Figure(name, f"{len(hosts):,} hosts", unit, {Tool.WIDEPROF: value}, at_most)

    # As many requests a second as 10,000 hosts make at the default interval.
    interval_s = 60 * len(hosts) / 10_000
    for host in hosts:
        host.add(dump)
    start = time.monotonic()
    collector = _Collector(folder, hosts, interval_s)
    try:
        collector.wait_until("dumps_total", len(hosts))
        yield ours("a dump from every host at once", "s", time.monotonic() - start, 60)
        collector.wait_until("ingested_dumps_total", len(hosts))

        before = {part: collector.cpu_s(thread) for part, thread in _THREADS.items()}
        for turn in range(turns):
            time.sleep(interval_s if turn else 0)
            for host in hosts:
                host.add(dump)
        start = time.monotonic()
        collector.wait_until("dumps_total", (1 + turns) * len(hosts))
        delay = (time.monotonic() - start) / interval_s
        yield ours("the last host's delay", "intervals", delay, 1.2)
        collector.wait_until("ingested_dumps_total", (1 + turns) * len(hosts))
        for part, thread in _THREADS.items():
            spent_ms = 1000 * (collector.cpu_s(thread) - before[part])
            yield ours(f"CPU for a dump: {part}", "ms", spent_ms / turns / len(hosts))
        yield ours("failed requests", "count", collector.metric("failures_total"), 0)
        yield ours("peak memory, with ingest", "MB", collector.peak_mb())
        yield ours("hosts.json", "MB", (collector.store / "hosts.json").stat().st_size / 1e6)
    finally:
        collector.process.terminate()
        collector.process.wait()


def measure(bench: Bench) -> Iterator[Figure]:
    folder = bench.scratch
    make_certificate(folder, "ca")
    make_certificate(folder, "host", "ca")
    token = make_token(folder / "token")
    libc = Path(output("/usr/bin/g++", "-print-file-name=libc.so.6").strip()).resolve()
    output(built("make_large_dump", "bin/make_large_dump"), folder / "dump", "2000", libc)
    dump = (folder / "dump").read_bytes()
    print(f"bench: 1,000 hosts with dumps of {len(dump):,} bytes", file=sys.stderr)
    with SimulatedFleet(folder, token) as fleet:
        hosts = [fleet.start(SimulatedHost()) for _ in range(1000)]
        yield from _run(folder, hosts, dump, turns=3)
