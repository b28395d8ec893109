"""A recorder that is short of CPU time or of descriptors."""

import pytest

from end_to_end.recording import CHAIN


def test_500_runnable_tasks_and_a_stopped_reader_lose_only_what_is_counted(machine):
    found = machine.record("""
        start_recording -p $$ -C 0
        kill -STOP $recorder
        taskset -c 0 recursion 2000 $MS
        kill -CONT $recorder
        spinners=
        for i in $(seq 500); do taskset -c 0 chain 2 & spinners="$spinners $!"; done
        wait $spinners
        taskset -c 0 chain $MS
        stop_recording
    """)
    (event,) = found.info["events"]
    assert event["lost_by_reason"].get("buffer_full") or found.info["stacks"]["broken"]
    firings = event["samples"] + event["lost"] + event["idle"] + event["filtered"]
    assert firings == pytest.approx(machine.hz * found.info["duration_s"], rel=0.05)
    found.expect_chains("chain", CHAIN, spins=4)


def test_a_soft_limit_on_descriptors_is_raised_but_not_for_the_command(machine):
    found = machine.record("""
        (ulimit -S -n 14; record -- sh -c 'echo limit=$(ulimit -S -n); exec chain $0' $MS)
    """)
    found.expect_chains("chain", CHAIN)
    assert found.printed("limit") == [14]
