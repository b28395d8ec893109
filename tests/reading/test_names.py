"""Which file a frame's name comes from. binutils gives the truth about each binary."""

import hashlib
import json
import os
import re
import shutil

import pytest

from reading.dump import BIN, LAST, chunk_of, run, wideprof, write_chunks

SOURCE = b"""
extern "C" int puts(const char*);
namespace shop { int Add(int a) { return puts("x") + a; } }
int main() { return shop::Add(1); }
"""
ADD = "shop::Add(int)"
BUILD_ID = "ab0123456789"


def build(path, *flags):
    """Returns the file offset of each function."""
    run("g++", "-xc++", "-", "-o", path, f"-Wl,--build-id=0x{BUILD_ID}", *flags, input=SOURCE)
    listing = run("objdump", "-dCF", path).decode()
    found = re.findall(r"^\w+ <(.*)> \(File Offset: (\w+)\):", listing, re.MULTILINE)
    return {name: int(offset, 16) for name, offset in found}


def dump_of(program, offsets):
    content = program.read_bytes()
    binary = (0, str(program), bytes.fromhex(BUILD_ID), hashlib.sha256(content).digest())
    stacks = [(1, b"p", 0, [offset]) for offset in offsets]
    chunk = chunk_of((*binary, len(content)), stacks)
    return write_chunks(program.with_name("dump"), chunk + LAST)


def report(path, *flags):
    result = wideprof("report", "--json", path, *flags)
    return {row["name"]: row["samples"] for row in json.loads(result.stdout)["rows"]}, result.stderr


# Stubs that start with endbr64 or bti, for control-flow protection.
MARKED_STUBS = "ibtplt" if os.uname().machine == "x86_64" else "force-bti"
LINKS = [f"{linker} {kind}" for linker in ("bfd", "gold", "lld") for kind in ("-pie", "-no-pie")]


@pytest.mark.parametrize("link", [*LINKS, f"bfd -Wl,-z,{MARKED_STUBS}"])
def test_functions_and_stubs_under_each_linker(tmp_path, link):
    offsets = build(tmp_path / "app", *f"-fuse-ld={link}".split())
    names = ["main", ADD, "puts@plt"]
    path = dump_of(tmp_path / "app", [offsets[name] + i for name in names for i in (0, 15)])
    assert report(path) == (dict.fromkeys(names, 2), "")


def test_a_stripped_function_is_one_row_until_its_debug_file_is_given(tmp_path):
    app, debug = tmp_path / "app", tmp_path / "symbols/.build-id/ab/0123456789.debug"
    start = build(app)[ADD]
    debug.parent.mkdir(parents=True)
    run("objcopy", "--only-keep-debug", app, debug)
    run("strip", app)
    path = dump_of(app, [start + 1, start + 5, start + 9])
    rows, notice = report(path)
    assert rows == {f"[app+{start:#x}]": 3}
    assert "app 100.0%" in notice and "stripped" in notice
    assert report(path, "--symbols", tmp_path / "symbols") == ({ADD: 3}, "")

    build(debug, "-Wl,--build-id=0x9999")
    shutil.rmtree(tmp_path / "cache")
    assert report(path, "--symbols", tmp_path / "symbols")[0] == rows


def test_only_a_file_with_the_same_content_is_used(tmp_path):
    app, copy = tmp_path / "app", tmp_path / "symbols/deep/any name"
    path = dump_of(app, [build(app)[ADD]])
    copy.parent.mkdir(parents=True)
    shutil.copy(app, copy)
    app.write_bytes(app.read_bytes().replace(b"3Add", b"3Sub"))  # the same size and build ID
    rows, notice = report(path)
    assert rows == {"[app]": 1} and "--symbols" in notice
    assert report(path, "--symbols", tmp_path / "symbols") == ({ADD: 1}, "")

    cache = tmp_path / "cache/wideprof/binaries"
    shutil.rmtree(tmp_path / "cache")
    cache.mkdir(parents=True)
    copy.rename(cache / hashlib.sha256(copy.read_bytes()).hexdigest())
    assert report(path) == ({ADD: 1}, "")


def test_a_fifo_or_a_corrupt_file_costs_only_its_names(tmp_path):
    app = tmp_path / "app"
    app.write_bytes(b"\x7fELF" + b"\xff" * 500)
    path = dump_of(app, [16])
    rows, notice = report(path)
    assert rows == {"[app]": 1} and "not valid ELF" in notice

    app.unlink()
    os.mkfifo(app)  # opening it would block past the test's deadline
    rows, notice = report(path, "--symbols", tmp_path)
    assert rows == {"[app]": 1} and "missing" in notice


def test_names_agree_with_bcc():
    assert b"[  PASSED  ] 4 tests" in run(BIN / "bcc_tests")
