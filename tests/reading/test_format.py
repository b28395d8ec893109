"""The dump's bytes, as other programs read them and as a bad file presents them."""

import collections
import os
import re
import resource

import pytest

from reading import dump
from reading.dump import HEADER, LAST, field, message, run, wideprof, write_chunks


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    """Two chunks from our writer. The binary is gone, so exports show the offsets."""
    folder = tmp_path_factory.mktemp("generated")
    run("cp", "/bin/sh", folder / "gone")
    run(dump.BIN / "make_large_dump", folder / "dump", "17000", folder / "gone")
    os.remove(folder / "gone")
    return folder / "dump"


def test_a_reader_that_follows_the_docs_agrees_with_ours(generated):
    lines = collections.Counter()
    for sample in dump.read_samples(generated.read_bytes()):
        assert sample.weight == 1_001_001
        if sample.time_us >= 1_990_000:
            frames = (f"[gone+{frame.offset:#x}]" for frame in sample.frames)
            lines[";".join([sample.thread.process_name, *frames])] += 1
    exported = wideprof("export", "-f", "folded", "--from", "1.99s", generated).stdout
    assert len(lines) > 1000
    assert sorted(exported.splitlines()) == sorted(f"{line} {n}" for line, n in lines.items())


def test_zstd_and_protoc_decode_a_dump(generated):
    command = ["protoc", "--decode=wideprof.dump.Chunk", "dump.proto"]
    content = run("zstd", "-dc", generated)
    text = run(*command, input=content, cwd=dump.ROOT / "exporters/dump").decode()
    assert not re.search(r"^ *\d+[: ]", text, re.MULTILINE), "a field is not in the schema"
    assert text.count("\n  frames_kept: ") == 17000
    for line in ['name: "generated"', "frequency_hz: 999", "pid: 115", "last: true"]:
        assert line in text


def test_a_cut_dump_opens_with_a_notice(generated, tmp_path):
    (tmp_path / "cut").write_bytes(generated.read_bytes()[:-10])
    result = wideprof("info", tmp_path / "cut")
    assert result.returncode == 0 and "16,000 samples" in result.stdout
    assert "cut is incomplete" in result.stderr


def test_unknown_fields_are_skipped(tmp_path):
    future = field(99, b"new") + field(5, message(1) + field(50, 7))
    assert wideprof("info", write_chunks(tmp_path / "dump", HEADER + future + LAST)).returncode == 0


def assert_refused(path, cause):
    def cap_memory():
        resource.setrlimit(resource.RLIMIT_AS, (600 << 20, 600 << 20))

    result = wideprof("report", path, preexec_fn=cap_memory)
    assert (result.returncode, result.stdout) == (1, "")
    [line] = result.stderr.splitlines()
    assert str(path) in line and cause in line


@pytest.mark.parametrize(
    "content, cause",
    [
        (b"", "is empty"),
        (b"PERFILE2" + bytes(100), "is a perf.data file"),
        (b"hello\n", "is not a wideprof dump"),
        (dump.SIGNATURE + b"\2\0\0\0", "upgrade wideprof"),
        (dump.SIGNATURE + b"\1\0\0\0", "cut short"),
        (dump.SIGNATURE + b"\1\0\0\0" + b"garbage" * 9, "is corrupt"),
    ],
    ids=["empty", "perf", "text", "newer", "no chunk", "garbage"],
)
def test_a_bad_file_gets_one_line(tmp_path, content, cause):
    (tmp_path / "file").write_bytes(content)
    assert_refused(tmp_path / "file", cause)


def test_what_is_no_file_gets_one_line(tmp_path):
    assert_refused(tmp_path / "absent", "No such file")
    assert_refused(tmp_path, "Is a directory")
    assert_refused("/dev/zero", "is not a wideprof dump")


def test_bombs_are_refused_in_bounded_memory(tmp_path):
    tables = HEADER + field(3, b"x" * 10**6) + field(4, b"") + field(5, b"")
    tables += field(6, message([0], [0], [0]))
    many = 3 * 10**6
    bombs = [
        ("larger than 32 MiB", [field(99, bytes(40 << 20))]),
        ("expands", [field(99, bytes(30 << 20))] * 4),
        ("expands", [field(7, message(*[bytes(many)] * 8))] * 2),
        ("expands", [field(5, message(1, 1, 1)) * 1000]),
        ("expands", [field(6, message(*[bytes(many)] * 3))]),
        ("too deep", [field(7, message(*[[0, 0]] * 6, [0, 5000], [5000] * 2, b"\1" * 10000))]),
        ("never had", [field(7, message(*[[0]] * 6, [5], [0]))]),
    ]
    for cause, chunks in bombs:
        assert_refused(write_chunks(tmp_path / "bomb", tables, *chunks), cause)
