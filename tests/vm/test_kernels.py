"""Machines that are restricted, or change during a recording. Each test has to alter its kernel."""

import pytest

from end_to_end import cgroup_cases
from end_to_end.machine import Machine
from end_to_end.recording import CHAIN, total


def machine_of(guest):
    return Machine(guest.run, hz=199, ms=400)


@pytest.fixture
def machine(boot):
    return machine_of(boot("6.1", cpus=3, modules=("fuse", "overlay")))


def firings(found):
    (event,) = found.info["events"]
    return event["samples"] + event["lost"] + event["idle"] + event["filtered"]


def test_kernel_frames_have_names_and_no_addresses_under_kptr_restrict(machine):
    found = machine.record("""
        echo 2 >/proc/sys/kernel/kptr_restrict
        trap 'echo 0 >/proc/sys/kernel/kptr_restrict' EXIT
        ! grep -q tracefs /proc/mounts
        record -- library_calls read $MS
    """)
    found.expect_chains("library_calls", "main ReadZeros *")
    assert total(s for s in found.stacks if "vfs_read_[k]" in s.kernel) >= found.enough()


@pytest.mark.parametrize("name", ["6.1", "6.12"])
def test_lockdown_keeps_the_stacks_and_says_what_is_missing(boot, name):
    guest = boot(name, command_line="lockdown=confidentiality")
    found = machine_of(guest).record("""
        grep -F '[confidentiality]' /sys/kernel/security/lockdown 2>/dev/null ||
            dmesg | grep -q 'Kernel is locked down'
        record -- chain $MS
        wideprof doctor
    """)
    guest.power_off()
    found.expect_chains("chain", CHAIN)
    assert any("lockdown" in notice for notice in found.info["notices"])
    assert "lockdown" in found.result.stdout.split("limited")[1]


def test_a_gap_in_the_cpus_and_one_that_comes_and_goes(machine):
    found = machine.record("""
        cpu() { echo $2 >/sys/devices/system/cpu/cpu$1/online; }
        trap 'cpu 1 1; cpu 2 1' EXIT
        cpu 1 0
        start_recording -a
        taskset -c 2 twin_a $MS
        cpu 2 0
        cpu 1 1
        cpu 2 1
        sleep 0.3
        taskset -c 1 twin_b $MS
        taskset -c 2 chain $MS
        stop_recording
    """)
    found.expect_chains("chain", CHAIN)
    for process, cpu in (("twin_a", 2), ("twin_b", 1), ("chain", 2)):
        found.expect_complete(process)
        cpus = [s.cpu for s in found.samples() if s.thread.process_name == process]
        assert cpus.count(cpu) == len(cpus) >= found.enough()


def test_code_that_the_kernel_loads_meanwhile_has_its_own_names(machine):
    found = machine.record("""
        echo 1 >/proc/sys/net/core/bpf_jit_kallsyms
        start_recording -p $$
        bpf_spinner first $MS
        sleep 0.2
        bpf_spinner second $MS
        modprobe overlay
        mkdir -p lower/$(seq -s / 1 60) other merged
        mount -t overlay overlay -o lowerdir=lower:other merged
        for i in $(seq 15); do find merged -size +1000; done
        umount merged
        stop_recording
    """)

    def programs(name):
        return total(s for s in found.stacks if any(f.endswith(f"_{name}_[k]") for f in s.kernel))

    assert min(programs("first"), programs("second")) >= found.enough(0.6)
    assert any(frame.startswith("ovl_") for s in found.of("find") for frame in s.kernel)
    assert "[overlay]" in {binary["path"] for binary in found.info["binaries"]}


def test_totals_hold_when_the_kernel_lowers_its_rate_and_the_clock_steps(machine):
    found = machine.record("""
        rate=/proc/sys/kernel/perf_event_max_sample_rate
        trap "echo $(cat $rate) >$rate" EXIT
        HZ=999
        start_gated chain 2000
        start_recording -p $gated
        echo >&4
        sleep 0.5
        echo 250 >$rate
        date -s @$(($(date +%s) - 86400)) >/dev/null
        wait $gated
        stop_recording
        date -s @$(($(date +%s) + 86400)) >/dev/null
    """)
    (event,) = found.info["events"]
    assert found.cpu_seconds() + event["lost"] / 999 == pytest.approx(2, rel=0.15)
    assert event["samples"] < 0.8 * 2 * 999, "the kernel did not throttle"
    assert 2 <= found.info["duration_s"] < 60
    found.expect_no_wrong_frame("chain", CHAIN)


def test_a_starved_reader_counts_its_losses_and_recovers(machine):
    found = machine.record("""
        group=/sys/fs/cgroup/starved
        echo +cpu >/sys/fs/cgroup/cgroup.subtree_control
        mkdir $group
        start_recording -p $$
        recursion 2000 $((MS * 10)) &
        sleep 1.5
        echo $recorder >$group/cgroup.procs
        echo 1000 1000000 >$group/cpu.max
        wait $!
        echo max >$group/cpu.max
        sleep 0.3
        chain $MS
        stop_recording
        rmdir $group
    """)
    assert found.info["events"][0]["lost_by_reason"]["buffer_full"] > 0
    assert firings(found) == pytest.approx(3 * 199 * found.info["duration_s"], rel=0.1)
    found.expect_chains("chain", CHAIN)


def test_a_hung_filesystem_costs_its_own_binary_alone(machine):
    found = machine.record("""
        modprobe fuse
        mkdir hung
        hung_fuse $(workload twin_a) hung &
        server=$!
        trap 'kill $server; umount -l hung' EXIT
        until grep -q '^hung' /proc/mounts; do sleep 0.05; done
        start_recording -p $$
        hung/stuck $MS
        chain $MS
        stop_recording
    """)
    found.expect_chains("chain", CHAIN)
    assert found.info["whole"]
    assert total(s for s in found.of("stuck") if s.end == "broken") >= found.enough(0.9)


@pytest.mark.parametrize("case", cgroup_cases.CASES, ids=lambda case: case.name)
def test_cgroup(machine, case):
    mount_v1 = """
        grep -q name=systemd /proc/mounts ||
            { mkdir /v1 && mount -t cgroup -o none,name=systemd systemd /v1; }
    """
    case.check(machine.record(mount_v1 + case.snippet))
