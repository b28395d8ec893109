"""wideprofd: continuous mode's cost, its wake-ups, and what further clients add."""

import contextlib
import datetime
import http.client
import os
import re
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks import footprint
from benchmarks.bench import Bench
from benchmarks.cgroup import Cgroup
from benchmarks.commands import WIDEPROF, BenchError, info
from benchmarks.figure import Figure
from benchmarks.recorder import Tool
from benchmarks.workloads import running


class _Daemon:
    def __init__(self, cgroup: Cgroup, folder: Path) -> None:
        self.cgroup, self.folder, self.socket = cgroup, folder, folder / "socket"
        flags = ["--config", "/dev/null", "--socket", self.socket, "--state-dir", folder / "state"]
        program = WIDEPROF.with_name("wideprofd")
        self.process = cgroup.spawn(program, *map(str, flags), stderr=subprocess.PIPE)
        assert self.process.stderr is not None
        if not any("listening" in line for line in self.process.stderr):
            raise BenchError("wideprofd did not start")

    def ask(self, method: str, path: str) -> http.client.HTTPResponse:
        connection = http.client.HTTPConnection("localhost")
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.connect(str(self.socket))
        connection.request(method, path)
        return connection.getresponse()

    def own_s(self, part: str) -> float:
        text = self.ask("GET", "/metrics").read().decode()
        return float(re.findall(rf'own_cpu_seconds_total{{part="{part}"}} (\S+)', text)[0])

    @contextlib.contextmanager
    def cost(self, *parts: str) -> Iterator[list[float]]:
        """Gives the block's CPU time, with those parts of it that no cgroup sees."""
        result: list[float] = []
        before = sum(map(self.own_s, parts))
        time.sleep(0.05)  # for the job that answered to end
        before += self.cgroup.cpu_s()
        yield result
        result.append(self.cgroup.cpu_s() + sum(map(self.own_s, parts)) - before)

    def serve(self, clients: int, seconds: float) -> None:
        path = f"/v1/profile?all=1&frequency=99&duration={seconds}s"
        for response in [self.ask("POST", path) for _ in range(clients)]:
            response.read()

    def first_sample_ms(self) -> float:
        asked = time.time()
        dump = self.folder / "first.wprof"
        dump.write_bytes(self.ask("POST", "/v1/profile?duration=0.2s").read())
        facts = info(dump)
        start = datetime.datetime.fromisoformat(facts["start"]).timestamp()
        return 1000 * float(start + facts["first_sample_s"] - asked)

    def wakeups(self) -> int:
        statuses = (Path(f"/proc/{pid}/status").read_text() for pid in self.cgroup.pids())
        return sum(int(re.findall(r"\nvoluntary_ctxt_switches:\s+(\d+)", s)[0]) for s in statuses)


def _ours(name: str, case: str, unit: str, value: float, at_most: float | None = None) -> Figure:
    return Figure(name, case, unit, {Tool.WIDEPROF: value}, at_most)


def measure(bench: Bench) -> Iterator[Figure]:
    cpus = os.cpu_count() or 1
    window_s = bench.seconds or 60
    print(f"bench: wideprofd, {2.5 * window_s:g} s", file=sys.stderr)
    with Cgroup() as cgroup:
        daemon = _Daemon(cgroup, bench.scratch)
        with running("mix", bench.scratch):
            daemon.serve(1, window_s / 3)  # which meets the workloads' binaries sooner
            with daemon.cost("bpf") as spent:
                time.sleep(window_s)
            share = 100 * spent[0] / window_s / cpus
            memory = footprint.measure(cgroup.pids()).now_bytes / 1e6
            yield _ours("continuous CPU", "mix, 19 Hz", "% of machine", share, 0.05)
            yield _ours("continuous memory", "mix, 19 Hz", "MB", memory, 40 + max(0, cpus - 2) / 2)

            costs = {}
            for clients in (1, 8):
                with daemon.cost("bpf", "interrupts") as spent:
                    daemon.serve(clients, window_s / 3)
                costs[clients] = 1000 * spent[0] / (window_s / 3)
                yield _ours(
                    "CPU with interrupts", f"mix, {clients} at 99 Hz", "ms/s", costs[clients]
                )
            yield _ours("eight clients over one", "mix, 99 Hz", "x", costs[8] / costs[1], 1.5)
            first = sorted(daemon.first_sample_ms() for _ in range(5))[2]
            yield _ours("request to first sample", "mix, 99 Hz", "ms", first, 50)
        time.sleep(2)
        before = daemon.wakeups()
        time.sleep(window_s / 3)
        yield _ours("wake-ups", "idle", "a second", (daemon.wakeups() - before) / (window_s / 3), 1)
