"""Counters on QEMU's emulated PMU, where an instruction takes exactly 2^shift cycles.

Its cycles also pass while the CPU sleeps, so a host's CPI is that only while it is kept busy.
"""

import json

import pytest
from pytest import approx

from end_to_end.machine import Machine
from end_to_end.stat_rows import STAT, THROTTLED, expect_throttling, only, printed, rows_in, total
from vm.kernels import ARM64_6_1, ARM64_6_12

HARDWARE_COUNTERS = 7  # of the Cortex-A72, with the one for cycles


def counting(boot, shift):
    # Debian's 6.12 doesn't let BPF read how long a counter ran, which takes another path.
    kernel = ARM64_6_12 if shift == 1 else ARM64_6_1
    return Machine(boot("arm64", kernel=kernel, cpus=1, icount_shift=shift).run)


def read(result, name):
    return json.loads(result.files[name])


def expect_sums_of_samples(info, rel):
    counted = {counter["name"]: counter["total"] for counter in info["counters"]}
    for event in info["events"]:
        with_losses = event["total"] * (1 + event["lost"] / event["samples"])
        assert with_losses == approx(counted[event["name"]], rel=rel), event


@pytest.mark.parametrize("shift", [0, 1, 2])
def test_cpi_by_host_process_and_cgroup(boot, shift):
    result = counting(boot, shift).shell("""
        mkdir /sys/fs/cgroup/three /sys/fs/cgroup/one
        cat >work <<'END'
sh -c 'echo $$ >/sys/fs/cgroup/three/cgroup.procs; exec three_to_one 210' &
sh -c 'echo $$ >/sys/fs/cgroup/one/cgroup.procs; exec three_to_one 70'
wait
END
        three_to_one 1000000 &
        renice -n 19 $!
        wideprof stat --json -o cgroups --by cgroup -a -- \
            wideprof stat --json -o processes --by process -- \
            wideprof stat --json -o host -a -- sh work
        kill $!
    """)
    processes = [row for row in rows_in(result, "processes") if row["process"] == "three_to_one"]
    cgroups = [only(rows_in(result, "cgroups"), cgroup=path) for path in ("/three", "/one")]
    for row in *rows_in(result, "host"), *processes, *cgroups:
        assert row["cpi"] == approx(2**shift, rel=0.01) and row["coverage"] == 1
        assert row["cache_misses"] is None and row["cache_miss_rate"] is None
    for three, one in processes, cgroups:
        for key in "instructions", "cycles":
            assert three[key] / one[key] == approx(3, rel=0.02)
        assert three["cycles"] == approx(three["cpu_seconds"] * 1e9, rel=0.02)  # it runs at 1 GHz
    assert "can't count cache-misses, cache-references" in result.stderr


@pytest.mark.parametrize("shift, rate", [(0, "-F 1499"), (1, "-c 1000003"), (2, "-F 499")])
def test_cpi_by_function(boot, shift, rate):
    result = counting(boot, shift).shell(f"""
        wideprof record -a -e cycles,instructions {rate} -- three_to_one 100
        wideprof info --json >info
        wideprof report --json -e cycles >cycles
        wideprof report --json -e instructions >instructions
    """)
    expect_sums_of_samples(read(result, "info"), rel=0.03)
    assert read(result, "info")["cpi"] == approx(2**shift, rel=0.05)
    for event in "cycles", "instructions":
        rows = read(result, event)["rows"]
        three, one = only(rows, name="Three"), only(rows, name="One")
        error = (1 / three["samples"] + 1 / one["samples"]) ** 0.5
        assert three["self"] / one["self"] == approx(3, rel=3 * error)
        for row in three, one:
            assert abs(row["cpi"] - 2**shift) <= row["cpi_error"] < 0.45 * 2**shift
        assert rows[-1]["cpi"] is None


@pytest.mark.parametrize("shift", [1, 2])
def test_multiplexed_counters_are_scaled(boot, shift):
    crowd = f"hold_counters 0 {HARDWARE_COUNTERS + 3}"
    result = counting(boot, shift).shell(f"""
        wideprof stat --json -o alone -- three_to_one 100
        {crowd} wideprof stat --json -o crowded -- three_to_one 100
        {crowd} wideprof record -F 499 -e cycles,instructions -- three_to_one 100
        wideprof info --json >info
    """)
    alone, crowded = only(rows_in(result, "alone")), only(rows_in(result, "crowded"))
    assert 0.2 < crowded["coverage"] < 0.8 and "events take turns" in result.stderr
    assert crowded["cpi"] == approx(2**shift, rel=0.01)
    info = read(result, "info")
    assert all(counter["coverage"] < 0.8 for counter in info["counters"])
    for event in info["events"]:
        assert crowded[event["name"]] == approx(alone[event["name"]], rel=0.02)
        assert event["total"] == approx(alone[event["name"]], rel=0.2)


def test_a_counter_that_never_ran_is_null(boot):
    full = f"hold_counters {HARDWARE_COUNTERS} 0"
    result = counting(boot, 1).shell(f"""
        {full} wideprof stat --json -o rows -- three_to_one 2
        {full} wideprof record -- three_to_one 2
        wideprof info --json >info
    """)
    row, info = only(rows_in(result)), read(result, "info")
    assert [row[key] for key in ("cycles", "instructions", "cpi", "coverage")] == [None] * 3 + [0]
    assert "cycles, instructions never ran" in result.stderr
    assert info["cpi"] is None and [counter["total"] for counter in info["counters"]] == [None] * 2


def test_each_core_type_is_counted_and_sampled_on_its_own(boot):
    result = Machine(boot("arm64").run).shell("""
        devices=/sys/bus/event_source/devices
        mkdir -p pmus/big pmus/little
        echo 0 >pmus/big/cpus; echo 1 >pmus/little/cpus
        cat $devices/armv8*/type | tee pmus/big/type >pmus/little/type
        mount --bind pmus $devices
        trap 'umount $devices' EXIT
        work='taskset 1 chain 300; taskset 2 chain 100'
        wideprof stat --json -o rows --by process -- sh -c "$work"
        wideprof record -e cycles -c 10000000 -- sh -c "$work"
        wideprof info --json --process chain >info
    """)
    rows, info = rows_in(result), read(result, "info")
    for core_type, seconds in ("big", 0.3), ("little", 0.1):
        row = max((row for row in rows if row["core_type"] == core_type), key=lambda r: r["cycles"])
        assert row["process"] == "chain" and seconds <= row["cpu_seconds"] < seconds + 0.2
        assert row["cycles"] == approx(row["cpu_seconds"] * 1e9, rel=0.1)
        sampled = only(info["events"], core_type=core_type)["total"]
        assert 0.7 * seconds * 1e9 < sampled < only(info["counters"], core_type=core_type)["total"]


def test_a_gap_in_the_cpus_and_one_that_goes_and_comes_back(boot):
    result = Machine(boot("arm64", cpus=3).run).shell(f"""{STAT}
        online() {{ echo $2 >/sys/devices/system/cpu/cpu$1/online; sleep 0.1; }}
        online 1 0
        start_stat cpus --by cpu
        start_stat processes --by process
        taskset 4 twin_a 200
        online 2 0; online 2 1; online 1 1
        taskset 4 twin_b 200 & taskset 2 chain 200; wait $!
        sleep 0.3; online 2 0
        stop_stats
    """)
    for name in "twin_a", "twin_b", "chain":
        row = only(rows_in(result, "processes"), process=name)
        assert 0.2 <= row["cpu_seconds"] < 0.5  # an emulated exec is slow
        assert row["cycles"] == approx(row["cpu_seconds"] * 1e9, rel=0.1)
    for cpu, seconds in (1, 0.2), (2, 0.4):
        row = only(rows_in(result, "cpus"), cpu=cpu)
        assert 0.7 * seconds < row["cpu_seconds"] < row["duration_s"] - 0.3
        assert row["cycles"] > seconds * 1e9 and row["page_faults"] > 0


def test_with_no_pmu_the_rest_is_still_counted(boot):
    result = Machine(boot("6.12").run).shell(f"""{STAT}
        ! wideprof record -e cycles -d 1
        wideprof stat --by process --json -o rows -- ping_pong 500 | grep ^switches >said
        echo +cpu >/sys/fs/cgroup/cgroup.subtree_control
        ({THROTTLED})
        echo -cpu >/sys/fs/cgroup/cgroup.subtree_control
        cat said
    """)
    rows = rows_in(result)
    assert [row["cpi"] for row in rows] == [None, None]
    assert total(rows, "context_switches") == approx(printed(result, "switches"), abs=20)
    assert result.stderr.count("this machine has no hardware counters") == 2
    expect_throttling(result)
