"""A mapped file that is not what it should be costs its own stacks, and nothing else."""

import random
import struct

import pytest

from end_to_end.machine import WORKLOADS
from end_to_end.recording import CHAIN, TWIN_A, total

IMPOSTORS = {
    "fifo": "mkfifo {0}",
    "symlink": 'ln -s "$(workload twin_b)" {0}',
    "endless_symlink": "ln -s /dev/zero {0}",
    "other_user": 'cp "$(workload twin_b)" {0}; chown 61000 {0}',
}


def test_path_is_something_else_once_the_process_is_gone(machine):
    # The recorder is held up, so that the path is all that is left when it comes to look.
    runs = "\n".join(
        f'cp "$(workload twin_a)" {name}; ./{name} 30; rm {name}; {make.format(name)}'
        for name, make in IMPOSTORS.items()
    )
    found = machine.record(f"""
        start_recording -p $$
        kill -STOP $recorder
        {runs}
        kill -CONT $recorder
        chain $MS
        stop_recording
    """)
    for name in IMPOSTORS:
        assert found.of(name)
        assert not any("SpinB" in stack.user for stack in found.of(name))
    found.expect_chains("chain", CHAIN)


@pytest.mark.parametrize("kind", IMPOSTORS)
def test_path_is_something_else_while_the_process_runs(machine, kind):
    # The kernel shows a deleted file under the second name.
    impostors = "; ".join(IMPOSTORS[kind].format(name) for name in ("server", "'server (deleted)'"))
    found = machine.record(f"""
        cp "$(workload twin_a)" server
        start_gated ./server $MS
        rm server
        {impostors}
        start_recording -p $gated
        finish_gated
        stop_recording
    """)
    found.expect_chains("server", TWIN_A)


def sections(elf):
    """Name to (offset of the header, offset of the content, size)."""
    (table,) = struct.unpack_from("<Q", elf, 0x28)
    count, names_index = struct.unpack_from("<HH", elf, 0x3C)
    starts = range(table, table + 64 * count, 64)
    headers = [(at, *struct.unpack_from("<I20xQQ", elf, at)) for at in starts]
    names = elf[headers[names_index][2] :]
    return {names[name:].split(b"\0")[0].decode(): (at, *rest) for at, name, *rest in headers}


def damaged_copies(elf):
    """Each still runs: the kernel and the dynamic linker read none of these bytes."""
    found = sections(elf)
    _, note, _ = found[".note.gnu.build-id"]
    _, index, index_size = found[".eh_frame_hdr"]
    _, frames, frames_size = found[".eh_frame"]
    symbols, _, _ = found[".symtab"]
    entries = [frames]
    while length := struct.unpack_from("<I", elf, entries[-1])[0]:
        entries.append(entries[-1] + 4 + length)
    fdes = [at for at in entries[:-1] if elf[at + 4 : at + 8] != bytes(4)]
    huge = struct.pack("<I", 0x7FFFFFF0)
    noise = random.Random(1).randbytes
    patches = {
        "note_name": {note: huge},
        "note_length": {note + 4: b"\xff" * 4},
        "index_count": {index + 8: huge},
        "index_noise": {index + 12: noise(index_size - 12)},
        "fde_length": {at: huge for at in fdes},
        "fde_length_64": {at: b"\xff" * 12 for at in fdes},
        "fde_own_cie": {at + 4: struct.pack("<I", 4) for at in fdes},
        "fde_expression": {at + 17: b"\x0f\xff\xff" for at in fdes},
        "frames_noise": {frames: noise(frames_size)},
        "section_count": {0x3C: b"\xff" * 4},
        "symbols_size": {symbols + 32: struct.pack("<Q", 1 << 60)},
    }
    for name, changes in patches.items():
        copy = bytearray(elf)
        for at, content in changes.items():
            copy[at : at + len(content)] = content
        yield name, copy


def test_damaged_elf_structures(machine, tmp_path):
    copies = dict(damaged_copies((WORKLOADS / "chain").read_bytes()))
    for name, content in copies.items():
        (tmp_path / name).write_bytes(content)
        (tmp_path / name).chmod(0o755)
    found = machine.record(f"""
        start_recording -p $$
        for name in {" ".join(copies)}; do ./$name 40; done
        chain $MS
        print_memory
        stop_recording
    """)
    for name in copies:
        assert total(found.of(name)) >= found.enough(40 / machine.ms), name
    found.expect_chains("chain", CHAIN)
    found.expect_memory_within_budget()
    assert found.info["cost"]["process_s"] < 3


def test_absurd_unwind_rules(machine):
    found = machine.record("""
        start_recording -p $$
        absurd_rules $MS
        chain $MS
        print_memory
        stop_recording
    """)
    found.expect_no_wrong_frame("absurd_rules", "main Run Table")
    assert total(found.of("absurd_rules")) >= found.enough()
    found.expect_chains("chain", CHAIN)
    found.expect_memory_within_budget()
    assert found.info["cost"]["process_s"] < 3
