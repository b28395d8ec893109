"""A real wideprofd in a folder of its own, and real unprivileged users to talk to it."""

import json
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

from end_to_end.machine import BUILD, WORKLOADS
from end_to_end.recording import Stack

ALICE, BOB, CAROL = 41001, 41002, 41003
TEAM, ADMINS = 42001, 42002
PROGRAMS = ("chain", "twin_a", "twin_b", "identity", "library_calls", "spawner")


def wait_for(condition, what, timeout_s=20):
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, f"{what} did not happen within {timeout_s} s"
        time.sleep(0.005)
    return result


def as_user(uid, groups=()):
    if uid == 0:
        return []
    extra = f"--groups={','.join(map(str, groups))}" if groups else "--clear-groups"
    return ["setpriv", f"--reuid={uid}", f"--regid={uid}", extra]


def install_programs(folder):
    """Users may not be able to reach the build, so they run copies."""
    folder.chmod(0o755)
    for program in (BUILD / "bin/wideprof", *(WORKLOADS / name for name in PROGRAMS)):
        shutil.copy(program, folder)


class Dump:
    def __init__(self, path):
        def read(*arguments):
            return subprocess.run(
                [BUILD / "bin/wideprof", *arguments], check=True, capture_output=True
            )

        self.info = json.loads(read("info", path, "--json").stdout)
        folded = read("export", path, "-f", "folded", "-o", "-").stdout.decode()
        self.stacks = [Stack.parse(line) for line in folded.splitlines()]
        self.bytes = subprocess.run(["zstd", "-dc", path], check=True, capture_output=True).stdout

    def count(self, process, chain=None):
        return sum(
            stack.samples
            for stack in self.stacks
            if stack.process == process and (chain is None or stack.shape() == f"* {chain}")
        )

    @property
    def processes(self):
        return {stack.process for stack in self.stacks}

    @property
    def cpu_s(self):
        return self.info["events"][0]["total"] / 1e9


class Host:
    def __init__(self, folder, programs):
        self.folder, self.programs = folder, programs
        self.socket, self.config, self.state = (folder / n for n in ("socket", "toml", "state"))
        self.daemon = None
        self._children = []
        folder.chmod(0o1777)

    def start(self, config=None, prefix=()):
        if config is not None:
            self.config.write_text(config)
        flags = ["--config", self.config, "--socket", self.socket, "--state-dir", self.state]
        with (self.folder / "log").open("w") as log:
            self.daemon = subprocess.Popen([*prefix, BUILD / "bin/wideprofd", *flags], stderr=log)
        self._children.append(self.daemon)
        wait_for(lambda: "listening" in self.log or self.daemon.poll() is not None, "the start")
        assert self.daemon.poll() is None, self.log
        return self

    def reload(self, config):
        """Returns what the daemon said of it."""
        seen = len(self.log)
        self.config.write_text(config)
        self.daemon.send_signal(signal.SIGHUP)
        return wait_for(lambda: re.search("(reloaded|keeping).*\n", self.log[seen:]), "the reload")[
            0
        ]

    def close(self):
        for child in self._children:
            child.kill()
            child.wait()

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def port(self, door):
        return int(re.search(rf"{door} on port (\d+)", self.log)[1])

    def spawn(self, uid, *command, groups=(), **options):
        environment = {
            "PATH": f"{self.programs}:/usr/bin:/bin",
            "WIDEPROF_SOCKET": str(self.socket),
        }
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
        command = [*as_user(uid, groups), "env", *map(str, command)]
        self._children.append(
            subprocess.Popen(command, cwd=self.folder, env=environment, **options)
        )
        return self._children[-1]

    def run(self, uid, *command, status=0, **options):
        child = self.spawn(uid, *command, **options)
        stdout, stderr = child.communicate(timeout=60)
        assert child.returncode == status, f"{command}: {child.returncode}\n{stderr}\n{self.log}"
        return subprocess.CompletedProcess(command, status, stdout, stderr)

    def start_recording(self, uid, name, *flags, **options):
        child = self.spawn(uid, "wideprof", "record", "-o", name, *flags, **options)
        while "recording" not in (line := child.stderr.readline()):
            assert line, self.log
        return child

    def stop_recording(self, child, name):
        child.send_signal(signal.SIGINT)
        assert child.wait(30) == 0, child.stderr.read()
        return Dump(self.folder / name)

    def record(self, uid, *flags, **options):
        self.run(uid, "wideprof", "record", "-o", f"{uid}.wprof", *flags, **options)
        return Dump(self.folder / f"{uid}.wprof")

    def curl(self, path, *flags, uid=0, **options):
        """Returns the status and the body."""
        command = ["curl", "-s", "-w", "%{http_code}", "--unix-socket", self.socket, *flags]
        output = self.run(uid, *command, f"http://localhost{path}", text=False, **options).stdout
        return int(output[-3:]), output[:-3]

    def listing(self, after=""):
        status, body = self.curl("/v1/dumps?limit=1000" + (after and f"&after={after}"))
        assert status == 200, body
        return json.loads(body)

    def fetch(self, cursor):
        status, body = self.curl(f"/v1/dumps/{cursor}")
        assert status == 200, body
        (self.folder / "fetched").write_bytes(body)
        return self.folder / "fetched"

    def metrics(self):
        lines = self.curl("/metrics")[1].decode().splitlines()
        pairs = (line.removeprefix("wideprof_").rsplit(" ", 1) for line in lines if line[0] != "#")
        return {name: float(value) for name, value in pairs}

    def pids(self, root=None):
        """The daemon and its descendants."""
        root = root or self.daemon.pid
        try:
            children = Path(f"/proc/{root}/task/{root}/children").read_text().split()
        except (FileNotFoundError, ProcessLookupError):
            return []
        return [root, *(pid for child in children for pid in self.pids(int(child)))]
