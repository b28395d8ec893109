"""Each way to say what to profile takes that, and nothing else."""

import json
import os

import pytest

from end_to_end import cgroup_cases
from end_to_end.recording import CHAIN, TWIN_A, TWIN_B, total


@pytest.mark.parametrize("target", ["-a", ""], ids=["all", "default_for_root"])
def test_whole_machine(machine, target):
    found = machine.record(f"""
        start_gated twin_a $MS
        start_recording {target}
        finish_gated
        twin_b $MS
        stop_recording
    """)
    found.expect_chains("twin_a", TWIN_A)
    found.expect_chains("twin_b", TWIN_B)
    assert "whole machine" in found.result.stderr


def test_pids(machine):
    found = machine.record("""
        mkfifo second_gate
        GATE=second_gate chain $MS &
        second=$!
        start_gated twin_a $MS
        start_recording -p $gated,$second
        echo >second_gate
        twin_b $MS
        finish_gated
        wait $second
        stop_recording
    """)
    found.expect_chains("twin_a", TWIN_A)
    found.expect_chains("chain", CHAIN)
    assert found.processes() == {"twin_a", "chain"}
    assert found.info["events"][0]["filtered"] >= found.enough()


def test_pid_includes_descendants_old_new_and_orphaned(machine):
    found = machine.record("""
        mkfifo old new orphan ended
        sh -c '
            GATE=old twin_a $0 &
            read line <new
            (GATE=orphan chain $0 >ended &)
            shares $0
            wait' $MS &
        parent=$!
        exec 5>old
        start_recording -p $parent
        echo >new
        twin_b $MS &
        exec 6<ended 7>orphan
        sleep 0.05
        echo >&7
        cat <&6
        echo >&5
        wait $! $parent
        stop_recording
    """)
    found.expect_chains("twin_a", TWIN_A)
    found.expect_chains("chain", CHAIN)
    assert total(found.of("shares")) >= found.enough()
    assert "twin_b" not in found.processes()


def test_thread(machine):
    found = machine.record("""
        start_gated two_threads $MS >ids
        start_recording -t $(sed -n 's/^tid=//p' ids)
        finish_gated
        stop_recording
    """)
    found.expect_chains("two_threads", "SecondThread")
    assert found.processes() == {"two_threads"}


def test_cpus(machine):
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        pytest.skip("needs two CPUs")
    found = machine.record(f"""
        start_recording -C {cpus[1]}
        taskset -c {cpus[0]} twin_b $MS &
        taskset -c {cpus[1]} twin_a $MS
        wait $!
        stop_recording
        wideprof report --by cpu --json >cpus
    """)
    found.expect_chains("twin_a", TWIN_A)
    assert "twin_b" not in found.processes()
    (row,) = json.loads(found.result.files["cpus"])["rows"]
    assert row["name"].split()[-1] == str(cpus[1])


def test_user(machine):
    found = machine.record("""
        start_recording -u 61100
        identity plain 61200 $MS other_user &
        identity plain 61100 $MS chosen_user
        wait $!
        twin_b 50
        stop_recording
    """)
    found.expect_chains("chosen_user", "main Leaf")
    assert found.processes() <= {"chosen_user", "identity"}


@pytest.mark.parametrize("case", cgroup_cases.CASES, ids=lambda case: case.name)
def test_cgroup(machine, case):
    case.check(machine.record(case.snippet))


@pytest.mark.parametrize("layout", ["v1", "v2"])
@pytest.mark.parametrize(
    "leaf, target",
    [
        ("job", "--cgroup $path"),
        ("wideprof-test-$$.service", "--unit wideprof-test-$$"),
        (f"docker-{cgroup_cases.CONTAINER}.scope", f"--container {cgroup_cases.CONTAINER[:12]}"),
    ],
    ids=["path_in_hierarchy", "unit", "container"],
)
def test_names_for_a_cgroup(machine, layout, leaf, target):
    found = machine.record(cgroup_cases.in_cgroup(layout, leaf, target))
    cgroup_cases.only_the_cgroup_and_below(found)


def test_command_with_its_descendants_and_no_bystander(machine):
    found = machine.record("""
        twin_b $((MS * 2)) &
        record -- sh -c '(twin_a $0 &) | cat; chain $0' $MS
        wait
    """)
    found.expect_chains("twin_a", TWIN_A)
    found.expect_chains("chain", CHAIN)
    assert "twin_b" not in found.processes()


@pytest.mark.parametrize("ending, status", [("exit 0", 0), ("exit 7", 7), ("kill $$", 143)])
def test_command_keeps_its_streams_and_exit_status(machine, ending, status):
    found = machine.record(f"""
        status=0
        echo piped=42 | record -- sh -c 'cat; {ending}' || status=$?
        echo status=$status
    """)
    assert found.result.stdout == f"piped=42\nstatus={status}\n"
    assert found.info["whole"]


def test_duration_ends_the_recording(machine):
    found = machine.record("chain 60000 & record -d 500ms -p $!; kill $!")
    assert 0.45 <= found.info["duration_s"] <= 1.5
    found.expect_chains("chain", CHAIN, spins=0.25)


def test_flags_after_the_commands_first_word_are_its_own(machine):
    found = machine.record("record sh -c 'echo given=$#' sh -a -o other; [ ! -e other ]")
    assert found.printed("given") == [3] and "command" in found.info["target"]
