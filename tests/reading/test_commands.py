"""info, report and export, on dumps whose content is known."""

import json
import os
import pty
import subprocess
import termios

import pytest

from reading.dump import BIN, LAST, chunk_of, wideprof, write_chunks

RUNTIME = (4, "[lua]")
STACKS = [
    (10, b"server", 0, [b"main", b"serve", b"serve", b"parse"]),
    (10, b"server", 0, [b"main", b"serve"]),
    (11, b"server", 1, [b"serve", b"parse"]),
    (20, b"backup", 2, [0x1234]),
]


@pytest.fixture
def known(tmp_path):
    return write_chunks(tmp_path / "profile.wprof", chunk_of(RUNTIME, STACKS) + LAST)


def as_json(*arguments):
    return json.loads(wideprof(*arguments, "--json").stdout)


def test_info_accounts_for_every_firing(known):
    info = as_json("info", known)
    [event] = info["events"]
    assert (event["samples"], event["total"], event["idle"], event["filtered"]) == (4, 4e7, 7, 8)
    assert (event["lost"], event["lost_by_reason"]) == (1, {"buffer_full": 1})
    assert [info["stacks"][end] for end in ("complete", "truncated", "broken")] == [2, 1, 1]
    assert info["stacks"]["broken_by_reason"] == {"no_unwind_info": 1}
    assert info["completeness"] == 2 / 5
    assert (info["host"], info["labels"], info["whole"]) == ("web1", {"env": "prod"}, True)
    assert (info["start"], info["duration_s"]) == ("2027-01-15T08:00:00.000000Z", 4)


def test_report_shows_processes_and_functions(known):
    lines = [line.split() for line in wideprof("report", cwd=known.parent).stdout.splitlines()]
    assert "75.0% 30.0 ms 2 pids server".split() in lines
    assert "25.0% 75.0% 10.0 ms [lua] serve".split() in lines


def test_export_folds_stacks(known):
    out = known.with_suffix(".folded")
    assert wideprof("export", known, "-i", known, "-o", out).returncode == 0
    assert sorted(out.read_text().splitlines()) == [
        "backup;[broken];[lua+0x1234] 2",
        "server;[truncated];serve;parse 2",
        "server;main;serve 2",
        "server;main;serve;serve;parse 2",
    ]


@pytest.mark.parametrize(
    "flags, samples",
    [
        ("-e CPU", {10: 2, 11: 1, 20: 1}),
        ("-p 11,20", {11: 1, 20: 1}),
        ("--process server --from 1s", {10: 1, 11: 1}),
        ("--from -2s --to 2027-01-15T08:00:03Z", {11: 1}),
        ("--process nobody", {}),
    ],
)
def test_filters(known, flags, samples):
    rows = as_json("report", known, "--by", "process", *flags.split())["rows"]
    assert {row["pid"]: row["samples"] for row in rows} == samples


@pytest.mark.parametrize(
    "command",
    [
        "report --by colour",
        "report -n -3",
        "report -e cycles",
        "report -p server",
        "info --from yesterday",
        "info --from 3s --to 1s",
        "export",
        "export -f svg",
        "export -f folded -o profile.wprof",
    ],
)
def test_wrong_usage_gets_one_line(known, command):
    result = wideprof(*command.split(), cwd=known.parent)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)


def test_a_full_disk_is_a_failure(known):
    result = wideprof("export", known, "-f", "folded", "-o", "/dev/full")
    assert result.returncode == 1 and "No space left" in result.stderr


def test_names_stay_text(tmp_path):
    name, shown = b"a;b\n\x1b[2J\xff", r"a;b\x0a\x1b[2J\xff"
    path = write_chunks(tmp_path / "dump", chunk_of(RUNTIME, [(1, name, 0, [name])]) + LAST)
    assert wideprof("report", path).stdout.count(shown) == 2
    assert as_json("report", path)["rows"][0]["name"] == "a;b\n\x1b[2J\\xff"
    label = shown.replace(";", ":")
    assert wideprof("export", "-f", "folded", path).stdout == f"{label};{label} 1\n"


def test_tables_fit_a_terminal(tmp_path):
    path = write_chunks(tmp_path / "dump", chunk_of(RUNTIME, [(1, b"p", 0, [b"f" * 300])]) + LAST)
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 60))
    subprocess.run([BIN / "wideprof", "report", path], stdout=terminal, check=True)
    os.close(terminal)  # so that reading past the end fails instead of waiting
    text = b""
    while not text.endswith(b"...\r\n"):
        text += os.read(screen, 4096)
    assert len(text.splitlines()[-1]) == 60
