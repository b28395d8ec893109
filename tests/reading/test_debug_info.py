"""Each way to build and to separate debug info gives the known calls, and llvm-symbolizer's lines."""

import random
import shutil

import pytest

from reading.addresses import Program, aliases_in, ask_llvm, difference
from reading.dump import BIN, LAST, chunk_of, run, write_chunks
from reading.inlined import TOTAL, build, dump_of, functions, has_inlined_calls, name, separate

GC = "-ffunction-sections -Wl,--gc-sections"
BUILDS = [
    *(f"g++ -gdwarf-{version}" for version in (2, 4, 5)),
    *(f"clang++-19 -gdwarf-{version}" for version in (4, 5)),
    *(f"{compiler} -gsplit-dwarf -gdwarf-{n}" for compiler in ("g++", "clang++-19") for n in (4, 5)),
    *(f"g++ {GC} -fuse-ld={linker}" for linker in ("bfd", "gold", "lld")),
    f"clang++-19 {GC} -gsplit-dwarf",
    "clang++-19 -gdwarf64",
    "g++ -flto",
    "g++ -no-pie",
    "g++ -fdebug-types-section",
]


def differences(file, addresses, answers):
    aliases = aliases_in(file)
    pairs = zip(addresses, answers, ask_llvm(file, addresses))
    # llvm-symbolizer lets a symbol with no size run on into the next function's padding.
    return [(hex(at), a, b) for at, a, b in pairs if (a or b[0].line) and difference(a, b, aliases)]


@pytest.mark.parametrize("how", BUILDS)
def test_calls_and_lines(tmp_path, how):
    compiler, flags = how.split(" ", 1)
    app = build(tmp_path / "app", flags, compiler)
    answers, _ = name(dump_of(app))
    assert has_inlined_calls(answers)
    assert not any("Unused" in call.function for row in answers for call in row) or GC not in how
    if GC not in how:  # there llvm-symbolizer gives the dropped function's lines
        assert differences(app, Program.read(app).text, answers) == []


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
@pytest.mark.parametrize("method", ["zlib", "zlib-gnu", "zstd"])
def test_a_packed_debug_file_alone(tmp_path, linker, method):
    app = build(tmp_path / "app", f"-fuse-ld={linker}")
    debug = separate(app, tmp_path / "symbols/any name")
    run("objcopy", f"--compress-debug-sections={method}", debug)
    dump = dump_of(app)
    app.unlink()
    assert has_inlined_calls(name(dump, "--symbols", debug.parent)[0])


@pytest.mark.parametrize("place", ["app.debug", ".debug/app.debug"])
def test_a_debug_link_with_no_build_id(tmp_path, place):
    app = build(tmp_path / "app", "-Wl,--build-id=none")
    debug = separate(app, tmp_path / place)
    run("objcopy", f"--add-gnu-debuglink={debug}", app)
    dump, content = dump_of(app), debug.read_bytes()
    debug.write_bytes(content.replace(b"5Total", b"5Other"))
    assert functions(name(dump)[0]) == set()
    debug.write_bytes(content)
    assert has_inlined_calls(name(dump)[0])


@pytest.mark.parametrize("standard", [[], ["--dwarf-5"]])
def test_entries_that_dwz_moved_out(tmp_path, standard):
    app, twin = build(tmp_path / "app"), build(tmp_path / "twin", "-O1")
    run("dwz", *standard, "-r", "-m", tmp_path / "shared.dwz", app, twin)
    dump = dump_of(app)
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "shared.dwz").rename(tmp_path / "elsewhere/renamed")
    answers, notice = name(dump)
    assert TOTAL in functions(answers) and not has_inlined_calls(answers)
    assert "shared.dwz, which is missing" in notice
    assert has_inlined_calls(name(dump, "--symbols", tmp_path / "elsewhere")[0])

    shutil.rmtree(tmp_path / "cache")
    (tmp_path / "elsewhere/renamed").rename(tmp_path / "shared.dwz")
    assert has_inlined_calls(name(dump)[0])


@pytest.mark.parametrize("version", [4, 5])
def test_split_units_that_are_missing_stale_or_packaged(tmp_path, version):
    flags = f"-gsplit-dwarf -gdwarf-{version}"
    app, dwo = build(tmp_path / "app", flags, "clang++-19"), tmp_path / "app.dwo"
    dump = dump_of(app)
    other = build(tmp_path / "other", f"{flags} -O1", "clang++-19").with_suffix(".dwo")
    run("llvm-dwp-19", other, dwo, "-o", tmp_path / "later")
    other.rename(dwo)
    answers, notice = name(dump)
    assert TOTAL in functions(answers) and not has_inlined_calls(answers)
    assert "app.dwo, which is missing" in notice
    (tmp_path / "later").rename(tmp_path / "app.dwp")
    assert has_inlined_calls(name(dump)[0])


def test_no_inline_keeps_the_outer_function_and_its_line(tmp_path):
    dump = dump_of(build(tmp_path / "app"))
    assert name(dump, "--no-inline")[0] == [answer[-1:] for answer in name(dump)[0]]


def test_mini_debug_info(tmp_path):
    app, mini = build(tmp_path / "app"), tmp_path / "mini"
    run("objcopy", "--strip-debug", separate(app, mini))
    run("xz", mini)
    run("objcopy", f"--add-section=.gnu_debugdata={mini}.xz", app)
    assert {TOTAL, "main"} <= functions(name(dump_of(app))[0])


def test_a_large_program_agrees_with_llvm(tmp_path):
    program = Program.read(BIN / "wideprof")
    addresses = random.Random(1).sample(program.text, 5000)
    answers, _ = name(program.write_dump(tmp_path / "dump", addresses))
    assert sum(len(answer) > 2 for answer in answers) > 1000
    assert len(differences(program.path, addresses, answers)) <= 5


def test_a_kernel_frame_gains_lines_from_its_debug_file(tmp_path):
    """A program stands in for vmlinux: frames are found by function name and offset."""
    kernel = build(tmp_path / "symbols/vmlinux")
    binary = (1, "[kernel]", bytes.fromhex(Program.read(kernel).build_id), b"", 0)
    chunk = chunk_of(binary, [(1, b"p", 0, [b"main"]), (1, b"p", 0, [b"absent"])])
    dump = write_chunks(tmp_path / "dump", chunk + LAST)
    found, absent = name(dump, "--symbols", kernel.parent)[0]
    start = int(next(iter(aliases_in(kernel)["main"])), 16)
    assert found == ask_llvm(kernel, [start])[0] and found[-1].line > 0
    assert absent == [("absent", "", 0)]


def test_corrupt_dwarf_costs_only_lines(tmp_path):
    app = build(tmp_path / "app")
    debug = separate(app, tmp_path / "symbols/debug")
    dump, sound = dump_of(app), debug.read_bytes()
    sections = run("readelf", "-WS", debug, stderr=-3).decode()
    starts = [int(line.split("PROGBITS")[1].split()[1], 16) for line in sections.splitlines()
              if " .debug_" in line]  # fmt: skip
    seeded = random.Random(1)
    for _ in range(25):
        changed = bytearray(sound)
        for _ in range(20):
            changed[seeded.choice(starts[:-1]) + seeded.randrange(200)] = seeded.randrange(256)
        debug.write_bytes(changed)
        shutil.rmtree(tmp_path / "cache", ignore_errors=True)
        assert {TOTAL, "main"} <= functions(name(dump, "--symbols", debug.parent)[0])

    debug.write_bytes(sound[: starts[0]] + b"\xff" * (starts[-1] - starts[0]) + sound[starts[-1] :])
    shutil.rmtree(tmp_path / "cache")
    assert "is corrupt or too large" in name(dump, "--symbols", debug.parent)[1]
    debug.write_bytes(sound)
    assert has_inlined_calls(name(dump, "--symbols", debug.parent)[0])
