"""`stat`, and the events that need no PMU, against getrusage and the cgroup's own files."""

import glob
import json
import os
import re

import pytest
from pytest import approx

from end_to_end.stat_rows import STAT, THROTTLED, expect_throttling, only, printed, rows_in, total

PMUS = "/sys/bus/event_source/devices"
needs_no_pmu = pytest.mark.skipif(
    os.path.exists(f"{PMUS}/cpu") or bool(glob.glob(f"{PMUS}/*/cpus")),
    reason="this machine has a PMU; the x86-64 guests have none",
)


def expect_cpu_time(rows, result):
    # A process goes on for a moment after its last look at getrusage.
    used = printed(result, "cpu_us") / 1e6
    assert total(rows, "cpu_seconds") == approx(used, rel=0.02, abs=0.005)


def test_switches_and_cpu_time_are_those_of_getrusage(machine):
    result = machine.shell("wideprof stat --by process --json -o rows -- ping_pong 50000")
    rows = rows_in(result)
    assert [row["process"] for row in rows] == ["ping_pong"] * 2
    assert total(rows, "context_switches") == approx(printed(result, "switches"), abs=20)
    expect_cpu_time(rows, result)


def test_faults_are_those_of_getrusage(machine):
    script = "import os, resource; b'x' * (50 << 20); print('faults=', "
    script += "resource.getrusage(0).ru_minflt, sep='', flush=True); os._exit(0)"
    result = machine.shell(f'wideprof stat --json -o rows -- /usr/bin/python3 -c "{script}"')
    assert only(rows_in(result))["page_faults"] == approx(printed(result, "faults"), abs=30)


def test_every_short_process_has_its_row_though_the_tables_fill(machine):
    result = machine.shell("wideprof stat --by process --json -o rows -- spawner 2500 /bin/true 0")
    rows = rows_in(result)
    assert sum(row["process"] == "true" for row in rows) == len(rows) - 1 == 2500
    expect_cpu_time(rows, result)


def test_a_reader_that_is_held_up_loses_names_but_no_time(machine):
    result = machine.shell(f"""{STAT}
        start_stat rows --by process -- sh -c \
            'kill -STOP $PPID; spawner 5000 /bin/true 0; kill -CONT $PPID'
        wait $stats
    """)
    rows = rows_in(result)
    assert only(rows, process="[other]", pid=None)["cpu_seconds"] > 0
    expect_cpu_time(rows, result)


def test_a_reused_pid_is_another_process(machine):
    again = "for ms in 20 60; do echo 99 >/proc/sys/kernel/ns_last_pid; chain $ms; done; true"
    result = machine.shell(f"""
        [ -e /proc/sys/kernel/ns_last_pid ] || skip "the next pid can't be chosen"
        unshare -pf --mount-proc wideprof stat --by process --json -o rows -- sh -c '{again}'
    """)
    rows = [row for row in rows_in(result) if row["process"] == "chain"]
    assert [row["pid"] for row in rows] == [100, 100]
    assert [row["cpu_seconds"] for row in rows] == approx([0.06, 0.02], abs=0.008)


def test_intervals_add_up_and_a_running_task_is_charged_in_each(machine):
    result = machine.shell("wideprof stat -I 100 --json -o rows -- chain 450")
    rows = rows_in(result)
    expect_cpu_time(rows, result)
    assert len(rows) >= 5 and all(row["cpu_seconds"] > 0.01 for row in rows[:-1])
    assert all(row["cpu_seconds"] < row["duration_s"] + 0.011 for row in rows)


def test_a_thread_and_a_cpu_as_targets(machine):
    cpu = max(os.sched_getaffinity(0))
    result = machine.shell(f"""{STAT}
        start_gated taskset -c {cpu} two_threads 150 >said
        start_stat thread -t $(sed -n 's/^tid=//p' said)
        start_stat cpus -d 1h -p $gated --by cpu
        start_stat host
        start_stat one_cpu -C {cpu}
        finish_gated
        stop_stats
    """)
    assert only(rows_in(result, "thread"))["cpu_seconds"] == approx(0.15, abs=0.005)
    assert [row["cpu"] for row in rows_in(result, "cpus") if row["cpu_seconds"]] == [cpu]
    # These have others' work too, and come in ticks.
    for name in "host", "one_cpu":
        row = only(rows_in(result, name))
        assert 0.2 < row["cpu_seconds"] < row["duration_s"] * os.cpu_count() + 0.05
        assert row["context_switches"] > 10


def test_throttling_is_that_of_cpu_stat(machine):
    expect_throttling(machine.shell(STAT + THROTTLED))


def test_the_table_keeps_names_as_text_and_folds_its_tail(machine):
    result = machine.shell("""
        odd=$(printf 'a\\033[2Jb')
        cp $(workload chain) "$odd"
        status=0
        wideprof stat --by process -n 1 -o table -- sh -c '"./$0" 50; chain 1; exit 7' "$odd" ||
            status=$?
        [ $status = 7 ]
    """)
    lines = result.files["table"].decode().splitlines()
    names = [re.split(r"\s{2,}", line)[-1] for line in lines]
    assert names == ["Process", r"a\x1b[2Jb", "[2 more]", "[total]"]


@needs_no_pmu
def test_with_no_pmu_cpi_is_null_and_the_reason_is_said(machine):
    result = machine.shell("wideprof stat --json -o rows -d 50ms; ! wideprof record -e cycles -d 1")
    row = only(rows_in(result))
    assert [row[key] for key in ("cycles", "instructions", "cpi", "coverage")] == [None] * 4
    assert "no CPI or miss rates: this machine has no hardware counters" in result.stderr
    assert re.search("can't sample cycles: .*no hardware counters.*-e cpu works", result.stderr)
    assert "profile.wprof" not in result.files


@pytest.mark.parametrize(
    "event, period", [("page-faults -c 7", 7), ("faults", 11), ("perf::page-faults:u -c 7", 7)]
)
def test_sampled_page_faults_add_up_to_those_counted(machine, event, period):
    result = machine.shell(f"""
        record -e {event} -- \
            wideprof stat --json -o rows -- /usr/bin/python3 -c "b'x' * (50 << 20)"
        wideprof info --json --process python3 >info
    """)
    (sampled,) = json.loads(result.files["info"])["events"]
    assert sampled["total"] == sampled["samples"] * period
    assert sampled["total"] == approx(only(rows_in(result))["page_faults"], rel=0.03, abs=150)


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("stat --by thread", "--by takes host, cpu, process or cgroup"),
        ("stat -I 1", "A bare number is in milliseconds"),
        ("stat -I soon", "-I: "),
        ("stat -n few", "-n takes a number"),
        ("record -e cylces", 'there is no event "cylces"'),
        ("record -e faults -c 0", "-c: "),
        ("record -c 10", "in nanoseconds"),
    ],
)
def test_wrong_usage(machine, arguments, message):
    result = machine.run(f"wideprof {arguments} -d 0.1")
    assert result.status == 2 and message in result.stderr and result.stderr.count("\n") == 1
