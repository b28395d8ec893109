"""Debian's own programs, kept busy for as long as a recording needs."""

import contextlib
import random
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.cgroup import Cgroup
from benchmarks.commands import BenchError


@dataclass(frozen=True)
class Workload:
    scripts: tuple[str, ...]  # run side by side, in the folder of the inputs
    processes: frozenset[str]  # the names that their samples have
    long_lived: bool = True


def _forever(command: str) -> str:
    return f"while {command}; do :; done"


_COMPILER = frozenset({"g++", "gcc", "cc1plus", "cc1", "as"})
_ALONE = {
    "g++": Workload((_forever("/usr/bin/g++ -O2 -S large.cc -o /dev/null"),), _COMPILER),
    "redis": Workload(
        (
            "/usr/bin/redis-server --port 0 --unixsocket redis.sock --save ''",
            "until [ -S redis.sock ]; do sleep 0.05; done; "
            "/usr/bin/redis-benchmark -s redis.sock -l -q -P 8 -r 100000 -t set,get,hset,zadd,sadd",
        ),
        frozenset({"redis-server", "redis-benchmark"}),
    ),
    "python": Workload((_forever("/usr/bin/python3 job.py"),), frozenset({"python3"})),
    "xz": Workload((_forever("cat words.txt") + " | /usr/bin/xz -6 -T1",), frozenset({"xz"})),
}
WORKLOADS = _ALONE | {
    "mix": Workload(
        tuple(script for workload in _ALONE.values() for script in workload.scripts),
        frozenset(name for workload in _ALONE.values() for name in workload.processes),
    ),
    "build": Workload(
        (_forever("/usr/bin/make -sB -j$(($(nproc) * 2))"),),
        _COMPILER | {"make"},
        long_lived=False,
    ),
}

_CXX_FUNCTION = """
struct Item@ { std::string name; long weight[@ % 5 + 1]; };
long Rank@(std::vector<Item@> items, std::map<std::string, Item@>& seen) {
  std::stable_sort(items.begin(), items.end(), [](auto& a, auto& b) { return a.name < b.name; });
  for (auto& item : items) seen[item.name + std::to_string(item.weight[0])] = item;
  return seen.size();
}
"""
_C_FUNCTION = """
#include <stdio.h>
#include <stdlib.h>
int sum@(char **v, int n) { int s = @; while (n--) s += atoi(v[n]); return printf("%d", s); }
"""
_PYTHON_JOB = """
import ast, collections, json, re
source = open(ast.__file__).read()
for _ in range(100000):
    kinds = collections.Counter(type(node).__name__ for node in ast.walk(ast.parse(source)))
    json.loads(json.dumps([kinds, sorted(re.findall("[a-z]+", source))]))
"""
_MAKEFILE = """
all: $(patsubst %.c,%.o,$(wildcard small*.c))
%.o: %.c ; /usr/bin/gcc -O2 -pipe -c $< -o $@
"""


def write_inputs(folder: Path) -> None:
    """The same files on every run."""
    headers = "".join(f"#include <{name}>\n" for name in ("algorithm", "map", "string", "vector"))
    functions = "".join(_CXX_FUNCTION.replace("@", str(n)) for n in range(80))
    (folder / "large.cc").write_text(headers + functions)
    for n in range(200):
        (folder / f"small{n}.c").write_text(_C_FUNCTION.replace("@", str(n)))
    (folder / "Makefile").write_text(_MAKEFILE)
    (folder / "job.py").write_text(_PYTHON_JOB)
    generator = random.Random(1)
    vocabulary = [generator.randbytes(generator.randint(1, 6)).hex() for _ in range(20_000)]
    # Longer than xz's dictionary, so that reading it again gives xz as much to do.
    (folder / "words.txt").write_text(" ".join(generator.choices(vocabulary, k=1_500_000)))


@contextlib.contextmanager
def running(name: str, inputs: Path) -> Iterator[None]:
    (inputs / "redis.sock").unlink(missing_ok=True)
    with Cgroup() as cgroup:
        shells = {
            script: cgroup.spawn("sh", "-c", script, cwd=inputs, stdout=subprocess.DEVNULL)
            for script in WORKLOADS[name].scripts
        }
        time.sleep(0.2)
        yield
        for script, shell in shells.items():
            if shell.poll() is not None:
                raise BenchError(f"the workload ended before the recording did: {script}")
