"""A dump is safe to hand over, knows whose samples it holds, and was made without trusting them."""

import json
import re
import subprocess

import pytest

from end_to_end import cgroup_cases

UID = 61100
MIXED_IDS = "real_uid effective_uid saved_uid real_gid effective_gid saved_gid"
UNOWNED = f"root capable undumpable {MIXED_IDS}"


def test_only_a_plain_identity_owns_its_samples(machine):
    found = machine.record(
        f"record -- sh -ec 'for kind in plain {UNOWNED}; do identity $kind {UID} 30; done'"
    )
    owners = {}
    for sample in found.samples():
        owners.setdefault(sample.thread.thread_name, set()).add(sample.thread.owner)
    assert owners["plain"] == {(UID, UID + 1)}
    for kind in UNOWNED.split():
        assert owners[kind] == {None}, kind


def test_nobody_owns_the_middle_of_an_exec(machine):
    found = machine.record(f"""
        chmod 755 .
        cp "$(workload spawner)" "$(workload twin_a)" .
        record -- setpriv --reuid {UID} --regid {UID} --clear-groups ./spawner 1000 ./twin_a 0
    """)
    samples = found.samples()
    loading = [s for s in samples if any(frame.function == "load_elf_binary" for frame in s.frames)]
    assert len(loading) >= 5
    assert {sample.thread.owner for sample in loading} == {None}
    assert {sample.thread.owner for sample in samples} == {None, (UID, UID)}


@pytest.mark.parametrize("layout", ["v1", "v2"])
def test_sample_knows_its_cgroup_and_container(machine, layout):
    leaf = f"docker-{cgroup_cases.CONTAINER}.scope"
    found = machine.record(cgroup_cases.in_cgroup(layout, leaf, "-p $$"))
    threads = [s.thread for s in found.samples() if s.thread.process_name == "twin_a"]
    assert {thread.cgroup.split("/docker-")[-1] for thread in threads} == {
        f"{cgroup_cases.CONTAINER}.scope",
        f"{cgroup_cases.CONTAINER}.scope/child",
    }
    assert {thread.container for thread in threads} == {cgroup_cases.CONTAINER}


def test_sample_knows_its_pid_namespace(machine):
    found = machine.record("""
        show='stat -Lc namespace=%i /proc/self/ns/pid; exec $0 50'
        start_recording -p $$
        sh -c "$show" twin_a
        unshare --pid --fork sh -c "$show" twin_b
        stop_recording
    """)
    threads = [sample.thread for sample in found.samples()]
    for process, namespace in zip(("twin_a", "twin_b"), found.printed("namespace"), strict=True):
        # A task that has all but exited is in no namespace any more.
        assert {t.pid_namespace for t in threads if t.process_name == process} - {0} == {namespace}


def numbers_in(data):
    """Whatever a 64-bit word, a varint, a zigzag varint or hex text could hold, at any offset."""
    for at in range(len(data)):
        yield int.from_bytes(data[at : at + 8], "little")
        varint = 0
        for place, byte in enumerate(data[at : at + 10]):
            varint |= (byte & 0x7F) << 7 * place
            if byte < 0x80:
                break
        yield varint
        yield (varint >> 1 ^ -(varint & 1)) % 2**64
    yield from (int(text, 16) for text in re.findall(rb"[0-9a-f]{10,16}", data))


def test_dump_holds_no_address_argument_environment_or_stack(machine):
    found = machine.record("""
        export SECRET=hunter2-environment
        record -- sh -c 'secrets $1; library_calls read 50' hunter2-argument $MS
    """)
    found.expect_chains("secrets", "main Run Leaf")
    assert any(stack.kernel for stack in found.stacks)
    dump = found.result.files["profile.wprof"]
    data = subprocess.run(["zstd", "-dc"], input=dump, capture_output=True, check=True).stdout
    assert b"secrets" in data, "the search must be able to find what is there"
    assert b"hunter2" not in data

    mapped = re.findall(r"^([0-9a-f]+)-([0-9a-f]+) ", found.result.stdout, re.M)
    ranges = [range(int(start, 16), int(end, 16)) for start, end in mapped]
    assert len(ranges) > 10
    with open("/proc/kallsyms") as symbols:
        bounds = re.findall(r"^(\w+) . _[se]text$", symbols.read(), re.M)
    ranges.append(range(*(int(address, 16) for address in bounds)))
    leaks = [hex(n) for n in set(numbers_in(data)) if any(n in span for span in ranges)]
    assert leaks == []


def test_files_are_read_without_privileges(machine):
    # The recorder's child only forks the jobs.
    # Hashing the padding keeps a job alive for long enough to look at it. A job opens its file
    # before it drops its privileges, so only those that have done some work are judged.
    found = machine.record("""
        pad_chain_to 512M
        start_recording -p $$
        padded 50
        until [ -s status ]; do
            for job in $(with_descendants $recorder | tail -n +3); do
                awk '{ exit $14 + $15 < 3 }' /proc/$job/stat || continue
                cat /proc/$job/status >status && break
            done
        done
        stop_recording
    """)
    status = dict(re.findall(r"^(\w+):\s*(.*)$", found.result.files["status"].decode(), re.M))
    assert status["Name"] == "wideprof-worker"
    assert "0" not in f"{status['Uid']} {status['Gid']} {status['Groups']}".split()
    assert int(status["CapPrm"], 16) == int(status["CapEff"], 16) == 0
    assert (status["NoNewPrivs"], status["Seccomp"]) == ("1", "2")


def test_hostile_process_names_stay_text(machine):
    names = r"a;main;b two\nlines\04099 \033[2J\007 \377\376bad q\042\134 \302\233x".split()
    runs = "\n".join(f'identity root 0 30 "$(printf "{name}")"' for name in names)
    found = machine.record(f"""
        start_recording -p $$
        {runs}
        stop_recording
        wideprof report --by process >by_process
        wideprof report --by thread >by_thread
        wideprof report --by process --json >json
    """)
    spinners = {stack.process for stack in found.stacks if "Leaf" in stack.user}
    assert len(spinners) == len(names)
    for process in spinners:
        found.expect_chains(process, "main Leaf", spins=0.1)
    for output in ("folded", "by_process", "by_thread"):
        text = found.result.files[output].decode()
        assert text.replace("\n", "").isprintable(), output
        assert not re.search("^lines", text, re.M), output
    assert len(json.loads(found.result.files["json"])["rows"]) >= len(names)
