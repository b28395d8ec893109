"""The symbol store, the kept indexes, and annotate."""

import json
import shutil
import subprocess

import pytest

from reading.dump import BIN, run, wideprof
from reading.inlined import LINES, SOURCE, TOTAL, build, dump_of, functions, has_inlined_calls
from reading.inlined import name, separate


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


def add(store, *arguments):
    result = wideprof("symbols", "add", *arguments, "--symbols", store)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def test_a_better_file_replaces_a_poorer_one_and_old_samples_gain_names(tmp_path, store):
    app = build(tmp_path / "app")
    debug = separate(app, tmp_path / "debug")
    run("objcopy", "--strip-debug", debug, names := tmp_path / "names")
    dump = dump_of(app)
    assert "stripped" in add(store, app)
    app.unlink()
    assert functions(name(dump, "--symbols", store)[0]) == set()

    assert "added" in add(store, names)
    answers, _ = name(dump, "--symbols", store)
    assert TOTAL in functions(answers) and not has_inlined_calls(answers)
    shutil.copy(tmp_path / "named.wprof", with_names := tmp_path / "with names")

    assert "replaced" in add(store, debug)
    assert has_inlined_calls(name(dump, "--symbols", store)[0])
    assert has_inlined_calls(name(with_names, "--symbols", store)[0])

    content = debug.read_bytes()
    (tmp_path / "corrupt").write_bytes(content[:2000] + b"\xff" * 9000 + content[11000:])
    for poorer in (names, debug, tmp_path / "corrupt"):
        assert "not needed" in add(store, poorer)
    shutil.rmtree(tmp_path / "cache")
    assert has_inlined_calls(name(dump, "--symbols", store)[0])


@pytest.mark.parametrize("packing", ["xz", "zstd", "gzip"])
def test_a_debian_package(tmp_path, store, packing):
    app, root = build(tmp_path / "app"), tmp_path / "package"
    separate(app, root / "usr/lib/debug/app.debug")
    (root / "DEBIAN").mkdir()
    fields = "Package: app\nVersion: 1\nArchitecture: all\nMaintainer: none\nDescription: none\n"
    (root / "DEBIAN/control").write_text(fields)
    run("dpkg-deb", f"-Z{packing}", "-b", root, package := tmp_path / "app.deb")
    dump = dump_of(app)
    app.unlink()
    (cut := tmp_path / "cut.deb").write_bytes(package.read_bytes()[:-600])
    result = wideprof("symbols", "add", cut, package, "--symbols", store)
    assert result.returncode == 1 and "cut.deb: it is corrupt" in result.stderr
    assert "app.deb: ./usr/lib/debug/app.debug" in result.stdout
    assert has_inlined_calls(name(dump, "--symbols", store)[0])


@pytest.mark.parametrize("flags", ["-gsplit-dwarf", "-Wl,--build-id=none", "dwz"])
def test_a_build_folder_with_all_its_parts(tmp_path, store, flags):
    app = build(tmp_path / "build/app", flags.removeprefix("dwz"))
    if flags == "dwz":
        run("dwz", "-m", app.with_name("shared"), app, build(app.with_name("twin"), "-O1"))
    run("objcopy", f"--add-gnu-debuglink={separate(app, app.with_name('debug'))}", app)
    dump = dump_of(app).rename(tmp_path / "dump")
    assert "app.o" not in add(store, app.parent)
    shutil.rmtree(app.parent)
    assert has_inlined_calls(name(dump, "--symbols", store)[0])


def test_another_build_with_the_same_build_id_is_not_used(tmp_path, store):
    app = build(tmp_path / "app", "-Wl,--build-id=0x12345678")
    other = build(tmp_path / "other", "-O0 -Wl,--build-id=0x12345678")
    dump = dump_of(app)
    add(store, separate(other, tmp_path / "debug"))
    other.rename(app)
    answers, notice = name(dump, "--symbols", store)
    assert functions(answers) == set() and "missing here, or have changed" in notice


def test_an_index_is_built_once_and_outlives_its_binary(tmp_path):
    app = build(tmp_path / "app")
    dump = dump_of(app)
    first, _ = name(dump)
    (index,) = (tmp_path / "cache/wideprof/indexes").iterdir()
    inode, content = index.stat().st_ino, index.read_bytes()
    assert name(dump)[0] == first and index.stat().st_ino == inode
    for corrupt in (content[:-9], b"", content.replace(b"\0wpindx", b"\0wrong!")):
        index.write_bytes(corrupt)
        assert name(dump)[0] == first
    build(app, "-O0")
    assert name(dump)[0] == first and has_inlined_calls(first)


def test_several_additions_at_once(tmp_path, store):
    app = build(tmp_path / "app")
    debug = separate(app, tmp_path / "debug")
    run("objcopy", "--strip-debug", debug, names := tmp_path / "names")
    command = [BIN / "wideprof", "symbols", "add", "--symbols", store]
    running = [subprocess.Popen([*command, file], stdout=-3) for file in (names, debug, app) * 3]
    assert [process.wait() for process in running] == [0] * 9
    assert has_inlined_calls(name(dump_of(app), "--symbols", store)[0])


def test_what_is_refused(tmp_path, store):
    build(tmp_path / "app")
    for file, reason in ((SOURCE, "neither an ELF"), ("absent", "no such file"), ("app.o", "not a")):
        result = wideprof("symbols", "add", file, "--symbols", store, cwd=tmp_path)
        assert result.returncode == 1 and reason in result.stderr
    assert wideprof("symbols", "add", tmp_path / "app").returncode == 2
    assert wideprof("symbols", "remove", "x", "--symbols", store).returncode == 2


def test_annotate_takes_sources_from_the_store_or_a_tree(tmp_path, store):
    app = build(tmp_path / "app", f"-fdebug-prefix-map={SOURCE.parent}=/built/elsewhere")
    dump = dump_of(app)

    def annotate(*flags):
        result = wideprof("annotate", dump, "cart::total", "--json", *flags)
        (file,) = json.loads(result.stdout)["files"]
        return {line["line"]: line for line in file["lines"]}[LINES["total"]], result.stderr

    line, notice = annotate()
    assert line["text"] is None and "can't find /built/elsewhere/inlined.cc" in notice
    answers, _ = name(dump)
    assert line["samples"] == sum(row[-1][::2] == (TOTAL, LINES["total"]) for row in answers if row)
    assert line["self"] < line["total"] == line["samples"] * 10**7

    (tree := tmp_path / "tree").mkdir()
    (tree / "inlined.cc").symlink_to(SOURCE)
    assert "1 source" not in add(store, app, "--sources", tree)  # a link must not lead out
    (tree / "inlined.cc").unlink()
    (tree / "inlined.cc").write_bytes(b"\xef\xbb\xbf" + SOURCE.read_bytes().replace(b"\n", b"\r\n"))
    wanted = SOURCE.read_text().splitlines()[LINES["total"] - 1]
    assert annotate("--sources", tree)[0]["text"] == wanted
    assert "1 source" in add(store, app, "--sources", tree)
    shutil.rmtree(tree)
    assert annotate("--symbols", store)[0]["text"] == wanted
    assert wanted in wideprof("annotate", dump, TOTAL, "--symbols", store).stdout
