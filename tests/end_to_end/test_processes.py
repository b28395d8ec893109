"""Processes that come, go and change under the profiler."""

import pytest

from end_to_end.recording import CHAIN, TWIN_A, TWIN_B, expect_share, total


def before_or_after(when, start, change=""):
    """Starts the recorder before a gated workload, or after it has started and `change` has run."""
    steps = [f"start_gated {start}", change]
    if when == "before":
        steps.insert(0, "start_recording -p $$")
    else:
        steps.append("start_recording -p $$")
    return "\n".join(steps)


@pytest.mark.parametrize("when", ["before", "after"])
def test_main_thread_exits_first(machine, when):
    found = machine.record(
        f"{before_or_after(when, 'leader_exit $MS')}\nfinish_gated; stop_recording"
    )
    chains = "Worker BeforeOpen", "Worker LoadA Run SpinA"
    found.expect_no_wrong_frame("leader_exit", "main", *chains)
    found.expect_complete("leader_exit")
    assert min(found.count("leader_exit", chain) for chain in chains) >= found.enough()


def test_samples_split_at_an_exec(machine):
    found = machine.record("record -- twin_a $MS twin_b $((MS * 2))")
    first, second = found.printed("spinner_address")
    assert first == second, "the workload must put both spinners at one address"
    found.expect_chains("twin_a", TWIN_A)
    found.expect_chains("twin_b", TWIN_B, spins=2)


def test_2000_short_processes(machine):
    found = machine.record('record -- spawner 2000 "$(workload twin_a)" 5 5 5 5 5 5 5 5 10 20')
    found.expect_chains("twin_a", TWIN_A, spins=2000 * 7 / machine.ms)
    found.expect_no_wrong_frame("spawner", "main Start", "main Reap")
    found.expect_cpu_time(found.cpu_seconds())


def test_spinner_shows_after_a_storm_of_execs(machine):
    found = machine.record("""
        start_recording -p $$
        spawner 3000 "$(workload twin_b)" 0
        print_memory
        spawner 15000 "$(workload twin_b)" 0
        print_memory
        twin_a $MS
        stop_recording
    """)
    found.expect_chains("twin_a", TWIN_A)
    found.expect_no_wrong_frame("twin_b", TWIN_B)
    early, late = found.printed("memory_kb")
    assert late - early <= 2048
    found.expect_memory_within_budget()


def test_libraries_take_turns_at_one_address(machine):
    found = machine.record("record -- swap_libraries 1000")
    assert len(set(found.printed("spinner_address"))) == 1, "the workload must reuse the address"
    chains = "main Run LoadA Run SpinA", "main Run LoadB Run SpinB"
    found.expect_chains("swap_libraries", *chains)
    a, b = (found.count("swap_libraries", chain) for chain in chains)
    expect_share(a, a + b, 0.75)


@pytest.mark.parametrize("when", ["before", "after"])
def test_binary_is_replaced_while_it_runs(machine, when):
    replace = 'rm server; cp "$(workload twin_b)" server'
    found = machine.record(f"""
        cp "$(workload twin_a)" server
        {before_or_after(when, "./server $((MS * 2))", replace)}
        ./server $MS
        finish_gated
        stop_recording
    """)
    found.expect_chains("server", TWIN_A, TWIN_B)
    a, b = (found.count("server", chain) for chain in (TWIN_A, TWIN_B))
    expect_share(a, a + b, 2 / 3)
    servers = [binary for binary in found.info["binaries"] if "/server" in binary["path"]]
    assert len({binary["sha256"] for binary in servers}) == 2
    assert not any(binary["build_id"] for binary in servers)


def test_container_has_other_content_at_the_same_path(machine):
    found = machine.record("""
        grep -qw overlay /proc/filesystems || skip "this kernel has no overlayfs"
        mkdir app layers
        cp "$(workload twin_a)" app/server
        start_recording -p $$
        app/server $MS
        unshare --pid --fork --mount-proc sh -ec '
            mount -t tmpfs tmpfs layers
            mkdir layers/lower layers/upper layers/work
            cp "$0" layers/lower/server
            mount -t overlay overlay app \\
                -o lowerdir=layers/lower,upperdir=layers/upper,workdir=layers/work
            exec app/server $1' "$(workload twin_b)" $((MS * 2))
        stop_recording
    """)
    found.expect_chains("server", TWIN_A, TWIN_B)
    a, b = (found.count("server", chain) for chain in (TWIN_A, TWIN_B))
    expect_share(a, a + b, 1 / 3)


def test_profiler_inside_a_pid_namespace(machine):
    found = machine.record("""
        twin_b $((MS * 3)) &
        unshare --pid --fork --mount-proc wideprof record -F $HZ -- \\
            sh -c 'echo pid=$$; exec chain $0' $MS
        wait
        wideprof export -f folded -o - -p $(sed -n 's/^pid=//p' .stdout) >by_pid
    """)
    found.expect_chains("chain", CHAIN)
    assert "twin_b" not in found.processes()
    assert b";Leaf " in found.result.files["by_pid"]


def test_running_process_from_inside_a_pid_namespace(machine):
    found = machine.record("""
        unshare --pid --fork --mount-proc sh -ec '
            chain 60000 &
            sleep 0.1
            wideprof record -F $0 -d 1s -p $!' $HZ
    """)
    found.expect_chains("chain", CHAIN, spins=0.5)
    assert total(found.stacks) == total(found.of("chain"))
