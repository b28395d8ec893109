"""The numbers are right, and getting them costs no more as time goes on."""

import json
import re
import subprocess

from end_to_end.machine import WORKLOADS
from end_to_end.recording import CHAIN, expect_share

SHARES = {"Fifty": 0.5, "Thirty": 0.3, "Twenty": 0.2}


def test_known_shares_and_total_cpu_time(machine):
    found = machine.record("record -- shares 2000; wideprof report --json --process shares >report")
    found.expect_chains("shares", *(f"main Run {name}" for name in SHARES))
    found.expect_cpu_time(found.cpu_seconds())
    counts = {name: found.count("shares", f"main Run {name}") for name in SHARES}
    report = json.loads(found.result.files["report"])
    rows = {row["name"]: row for row in report["rows"]}
    for name, share in SHARES.items():
        expect_share(counts[name], sum(counts.values()), share)
        reported = rows[name]["self"] / report["total"]
        expect_share(reported * report["samples"], report["samples"], share)
    assert rows["main"]["total"] >= 0.99 * report["total"]
    assert found.info["stacks"]["finished_late"] <= 0.02 * report["samples"]


def test_weights_make_up_for_a_low_rate(machine):
    found = machine.record("HZ=97; record -- chain 1000")
    found.hz = 97
    found.expect_cpu_time(found.cpu_seconds())


def gdb_backtrace(program):
    """(file, offset of the return address) of each caller of Leaf, outermost first."""
    commands = [
        "set debug-file-directory /nonexistent",  # so that it shows only real frames
        "set backtrace past-main",
        "break *Leaf",
        "run 1",
        'frame apply all -q printf "pc=%lx\\n", $pc',
        "info proc mappings",
    ]
    gdb = ["gdb", "-nx", "-batch", *(f"-ex={command}" for command in commands), program]
    text = subprocess.run(gdb, capture_output=True, text=True, check=True).stdout
    mappings = re.findall(r"^ *(0x\w+) +(0x\w+) +0x\w+ +(0x\w+) +\S+ +(/.*)$", text, re.M)
    callers = [int(pc, 16) for pc in re.findall(r"^pc=(\w+)$", text, re.M)][:0:-1]
    return [
        (path, pc - int(start, 16) + int(offset, 16))
        for pc in callers
        for start, end, offset, path in mappings
        if int(start, 16) <= pc < int(end, 16)
    ]


def test_every_caller_is_where_gdb_says(machine):
    found = machine.record("record -- chain $MS")
    expected = [(path, offset - 1) for path, offset in gdb_backtrace(WORKLOADS / "chain")]
    assert len(expected) > len(CHAIN.split())
    stacks = [[(frame.path, frame.offset) for frame in s.frames] for s in found.samples()]
    same = [stack for stack in stacks if stack[: len(expected)] == expected]
    in_leaf = [stack for stack in found.of("chain") if "Leaf" in stack.user]
    assert len(same) >= sum(stack.samples for stack in in_leaf) >= found.enough()


def test_memory_stays_the_same_once_the_buffers_are_warm(machine):
    """They take about 2 MB more over the first 80,000 samples, as chunks grow to their size."""
    found = machine.record("""
        HZ=9999
        start_recording -p $$
        spin() { chain $1 & shares $1; wait $!; print_memory; }
        spin 3600
        spin 3600
        spin 3600
        stop_recording
    """)
    early, middle, late = found.printed("memory_kb")
    assert found.info["events"][0]["samples"] >= 150_000
    # One long drain can raise a buffer's high mark, but a leak shows in both steps.
    assert min(middle - early, late - middle) <= 1024


def test_memory_at_19_hz_is_within_budget(machine):
    found = machine.record("""
        HZ=19
        start_recording -p $$
        openssl speed -seconds 1 -bytes 16384 sha256 &
        /usr/bin/python3 -c 'import time
while time.process_time() < 1: sorted(map(str, range(1000)))'
        wait $!
        print_memory
        stop_recording
    """)
    assert {"openssl", "python3"} <= found.processes()
    found.expect_memory_within_budget()
