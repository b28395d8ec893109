"""From the emulated PMU to SQL, where an instruction takes exactly four cycles."""

import os
import subprocess

import pytest
from pytest import approx

from collector.harness import FLEET, sql
from end_to_end.machine import Machine
from vm import builds
from vm.debian import run_tool
from vm.kernels import ARM64_6_1
from vm.test_counters import counting

WORK = """
    mkdir -p /sys/fs/cgroup/three /sys/fs/cgroup/one
    cat >work <<'END'
sh -c 'echo $$ >/sys/fs/cgroup/three/cgroup.procs; exec three_to_one 300' &
sh -c 'echo $$ >/sys/fs/cgroup/one/cgroup.procs; exec three_to_one 100'
wait
END
    three_to_one 1000000 &
    filler=$!
    renice -n 19 $filler
"""
CLEAN_UP = "kill $filler; rmdir /sys/fs/cgroup/three /sys/fs/cgroup/one"


def store_of(result, folder):
    for name, content in result.files.items():
        if name.endswith(".wprof"):
            (folder / name).write_bytes(content)
    subprocess.run([FLEET, "ingest", "--store", folder / "store", folder], check=True)
    return folder / "store"


def expect_cgroups(rows, rel):
    found = {cgroup: (cycles, instructions) for cgroup, cycles, instructions in rows}
    for cycles, instructions in found["/three"], found["/one"]:
        assert cycles / instructions == approx(4, rel=rel)
    assert found["/three"][1] / found["/one"][1] == approx(3, rel=rel)


def test_cpi_by_host_and_cgroup_from_a_recording(boot, tmp_path):
    record = "wideprof record -a -e cycles,instructions -F 1499 -- sh work"
    store = store_of(counting(boot, 2).shell(f"{WORK}\n{record}\n{CLEAN_UP}"), tmp_path)
    by_host = "SELECT sum(cycles) / sum(instructions) FROM counters GROUP BY host"
    assert sql(store, by_host) == [(approx(4, rel=0.05),)]
    by_cgroup = """SELECT cgroup, sum(value) FILTER (event = 'cycles'),
        sum(value) FILTER (event = 'instructions') FROM samples GROUP BY ALL"""
    expect_cgroups(sql(store, by_cgroup), rel=0.2)


@pytest.mark.skipif(not os.environ.get("WIDEPROF_SOAK"), reason="it cross-builds the daemon")
def test_cpi_by_host_and_cgroup_from_the_daemons_windows(boot, tmp_path):
    build = builds.for_architecture("arm64")
    run_tool("cmake", "--build", build.root, "--target", "wideprofd")
    programs = (build.root / "bin/wideprofd",)
    guest = boot("arm64", kernel=ARM64_6_1, cpus=1, icount_shift=2, programs=programs)
    result = Machine(guest.run).shell(f"""{WORK}
        printf '[continuous]\\ncounters = "cgroup"\\nwindow = "200ms"\\n' >config
        : >log
        wideprofd --config config --socket ./socket --state-dir state 2>>log &
        daemon=$!
        until grep -q listening log; do kill -0 $daemon; sleep 0.1; done
        sh work
        kill $daemon; wait $daemon
        mv state/spool/*.wprof .
        rm -r state
        {CLEAN_UP}
    """)
    store = store_of(result, tmp_path)
    by_host = "SELECT sum(cycles) / sum(instructions) FROM counters WHERE cgroup IS NULL"
    assert sql(store, by_host) == [(approx(4, rel=0.01),)]
    by_cgroup = "SELECT cgroup, sum(cycles), sum(instructions) FROM counters GROUP BY ALL"
    expect_cgroups(sql(store, by_cgroup), rel=0.02)
