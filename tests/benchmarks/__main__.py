"""Measures wideprof beside `perf record -z --call-graph dwarf` and `perf record -g`."""

import argparse
import importlib
import json
import os
import pkgutil
import platform
import re
import signal
import sys
import tempfile
from pathlib import Path

from benchmarks import figure, topics, workloads
from benchmarks.bench import Bench
from benchmarks.commands import BenchError, output
from benchmarks.recorder import Tool

TOPICS = {
    module.name.replace("_", "-"): importlib.import_module(f"{topics.__name__}.{module.name}")
    for module in pkgutil.iter_modules(topics.__path__)
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/bench",
        description=__doc__,
        epilog="topics:\n"
        + "\n".join(f"  {n:16}{str(m.__doc__).splitlines()[0]}" for n, m in TOPICS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--only", nargs="+", action="extend", choices=TOPICS, metavar="TOPIC")
    parser.add_argument("--workload", nargs="+", action="extend", choices=workloads.WORKLOADS)
    parser.add_argument("--hz", nargs="+", action="extend", type=int)
    parser.add_argument("--seconds", type=float, help="of each recording: 2, 4 or a multiple of 8")
    parser.add_argument("--no-perf", action="store_true", help="measure wideprof alone")
    parser.add_argument("--json", action="store_true")
    return parser.parse_args()


def describe_machine() -> str:
    model = re.search(r"Model name:\s*(.*)", output("env", "LC_ALL=C", "lscpu"))
    cpus = f"{os.cpu_count()} x {model[1] if model else platform.machine()}"
    return f"{cpus}, Linux {platform.release()}, {output('perf', 'version').strip()}"


def main() -> None:
    arguments = parse_arguments()
    if os.geteuid() != 0:
        raise BenchError("profiling the whole machine needs root: run it with sudo")
    # So that the workloads and cgroups are cleared away, as on Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    tools = [Tool.WIDEPROF] if arguments.no_perf else list(Tool)
    machine = describe_machine()
    if not arguments.json:
        print(machine)
    results = []
    with tempfile.TemporaryDirectory(prefix="wideprof-bench-") as scratch:
        bench = Bench(Path(scratch), tools, arguments.workload, arguments.hz, arguments.seconds)
        workloads.write_inputs(bench.scratch)
        for topic in arguments.only or TOPICS:
            figures = list(TOPICS[topic].measure(bench))
            results += [{"topic": topic} | each.as_json() for each in figures]
            if not arguments.json:
                print("\n" + figure.table(topic, figures), end="", flush=True)
    if arguments.json:
        print(json.dumps({"machine": machine, "figures": results}, indent=2))


if __name__ == "__main__":
    try:
        main()
    except BenchError as error:
        sys.exit(f"bench: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
