"""pprof and folded files, out and in. Go's own pprof gives the truth."""

import gzip
import re

import pytest

from end_to_end.machine import require_bpf
from exports.tools import as_json, go, pprof_top, report
from reading.dump import field, message, run, wideprof
from reading.test_format import assert_refused

MS = 10**6


def export(dump, name, *flags):
    result = wideprof("export", dump, "-o", dump.with_name(name), *flags)
    assert result.returncode == 0, result.stderr
    return dump.with_name(name)


def test_pprof_shows_the_known_stacks_and_labels(known, tmp_path):
    out = export(known, "known.pb.gz")
    assert pprof_top(tmp_path, out) == {
        "serve": (20 * MS, 40 * MS),
        "main": (0, 30 * MS),
        "parse": (10 * MS, 10 * MS),
        "f(int, \\xff)": (10 * MS, 10 * MS),
        "[lua]": (10 * MS, 10 * MS),
    }
    assert pprof_top(tmp_path, out, "-sample_index=samples", unit="count")["serve"] == (2, 4)
    assert set(pprof_top(tmp_path, out, "-tagfocus=process=backup")) == {"[lua]"}
    raw = go(tmp_path, "tool", "pprof", "-raw", out)
    for text in ("host:[web1]", "env:[prod]", "cpu:[0 id]", "pid:[11 id]", "stack_end:[truncated]"):
        assert text in raw
    assert "Period: 10000000" in raw


def test_pprof_has_the_totals_of_report(large, tmp_path):
    out = export(large, "large.pprof")
    expected = report(large)
    assert len(expected) > 5 and pprof_top(tmp_path, out) == expected
    assert report(out) == expected
    assert as_json("report", out, "--by", "thread") == as_json("report", large, "--by", "thread")


@pytest.mark.parametrize("flags", ["-pie", "-no-pie"])
def test_pprofs_own_symbolizer_names_a_raw_export(tmp_path, flags):
    require_bpf()
    (tmp_path / "spin.c").write_text(
        """#include <time.h>
        __attribute__((noinline)) void Inner(void) { for (volatile int i = 0; i < 999999; ++i); }
        __attribute__((noinline)) void Outer(void) { while (clock() < 100000) Inner(); }
        int main(void) { Outer(); return 0; }"""
    )
    run("gcc", "-g", *flags.split(), "spin.c", "-o", "spin", cwd=tmp_path)
    assert wideprof("record", "-F", 999, "--", "./spin", cwd=tmp_path).returncode == 0
    dump = tmp_path / "profile.wprof"
    # Before its exec the process is wideprof, which has a main too.
    out = export(dump, "raw.pb.gz", "--raw", "--process", "spin")
    assert b"Inner" not in gzip.decompress(out.read_bytes())
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", tmp_path / "spin").decode())[1]
    assert build_id in go(tmp_path, "tool", "pprof", "-raw", "-symbolize=none", out)
    theirs, ours = pprof_top(tmp_path, out), report(dump, "--process", "spin")
    names = ("Inner", "Outer", "main")
    assert [theirs[name] for name in names] == [ours[name] for name in names]


def test_gos_own_profiles_are_read(tmp_path):
    (tmp_path / "main.go").write_text(
        """package main
        import ("os"; "runtime"; "runtime/pprof"; "time")
        var kept [][]byte
        func grow() { kept = append(kept, make([]byte, 1<<20)) }
        func main() {
            cpu, _ := os.Create("cpu")
            pprof.StartCPUProfile(cpu)
            for start := time.Now(); time.Since(start) < 300*time.Millisecond; {}
            pprof.StopCPUProfile()
            for i := 0; i < 20; i++ { grow() }
            runtime.GC()
            heap, _ := os.Create("heap")
            pprof.WriteHeapProfile(heap)
        }"""
    )
    go(tmp_path, "run", "main.go")
    assert report(tmp_path / "cpu") == pprof_top(tmp_path, "cpu")
    heap = report(tmp_path / "heap")
    assert "main.grow" in heap and heap == pprof_top(tmp_path, "heap", unit="B")
    events = [event["name"] for event in as_json("info", tmp_path / "heap")["events"]]
    assert events == ["inuse_space", "inuse_objects", "alloc_space", "alloc_objects"]
    again = export(tmp_path / "heap", "again.pprof")
    objects = pprof_top(tmp_path, again, "-sample_index=alloc_objects", unit="count")
    assert objects == report(tmp_path / "heap", "-e", "alloc_objects")


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_every_format_is_known_by_its_content(known, tmp_path, pack):
    folded = sorted(export(known, "a.folded").read_text().splitlines())
    pprof = gzip.decompress(export(known, "a.pprof").read_bytes())
    for content in (known.read_bytes(), "\n".join(folded).encode(), pprof):
        (tmp_path / "file").write_bytes(pack(content))
        with (tmp_path / "file").open() as stdin:
            lines = wideprof("export", "-f", "folded", "-", stdin=stdin).stdout.splitlines()
        assert sorted(line.replace("[lua]", "[lua+0x1234]") for line in lines) == folded


def test_folded_files_as_people_save_them(tmp_path):
    text = "\ufeff# from perf\r\n\r\na;main;f(int, int) 3\r\n a;main;read_[k]\t9000000000 \r\na;main 2.0"
    (tmp_path / "file").write_bytes(gzip.compress(text[:30].encode()) + gzip.compress(text[30:].encode()))
    big = 9 * 10**9
    assert report(tmp_path / "file") == {"main": (2, big + 5), "f(int, int)": (3, 3), "read": (big, big)}
    assert f"a;main;read_[k] {big}\n" in wideprof("export", "-f", "folded", tmp_path / "file").stdout


TYPES = field(1, message(1, 2)) + field(6, "") + field(6, "space") + field(6, "bytes")
LONG_NAME = field(6, "x" * 10**6) + field(5, message(1, 3))
LOCATIONS = b"".join(field(4, field(1, i) + field(4, message(1))) for i in range(1, 2000))


@pytest.mark.parametrize(
    "content, cause",
    [
        (b"a;b 1\nnonsense\n", "line 2, is not a folded stack"),
        (b"a;b 9223372036854775807\na;c 1\n", "too large"),
        ("a;b 1\n".encode("utf-16"), "save it as UTF-8"),
        (TYPES + field(2, message([7], [1])), "an id that it lacks"),
        (TYPES + field(2, message([], [1, 2])), "wrong number of values"),
        (TYPES + field(2, message([], [2**64 - 1])), "differences"),
        (TYPES + LONG_NAME + LOCATIONS, "more memory"),
        (TYPES[:-2], "cut short"),
        (gzip.compress(TYPES)[:-9], "cut short"),
        (gzip.compress(gzip.compress(TYPES)), "gzipped twice"),
        (gzip.compress(b"a;b 1\n" * (1 << 20)) * 60, "unpacks to more than"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_gets_one_line_quickly(tmp_path, content, cause):
    (tmp_path / "file").write_bytes(content)
    assert_refused(tmp_path / "file", cause)
