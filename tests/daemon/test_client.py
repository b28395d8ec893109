"""What the commands do at each way that a request to the daemon can end."""

import json
import signal
import socket
import time

import pytest

from daemon.harness import ALICE, Dump, wait_for

QUIET = "[continuous]\nenabled = false\n"


def test_an_older_file_stays_until_a_request_is_accepted_and_runs(host):
    host.start(QUIET)
    host.run(ALICE, "sh", "-c", "echo older >out")
    for flags, status in ((["-a"], 3), (["-F", 9999], 4), (["--last", "1m"], 1)):
        refused = host.run(ALICE, "wideprof", "record", "-o", "out", *flags, status=status)
        assert refused.stderr.count("\n") == 1
    host.run(ALICE, "wideprof", "record", "-o", "out", "--", "./missing", status=1)
    host.run(ALICE, "wideprof", "record", "-o", "out", "-a", "--", "touch", "ran", status=3)
    assert (host.folder / "out").read_text() == "older\n"
    assert not (host.folder / "out.old").exists() and not (host.folder / "ran").exists()


def test_the_command_runs_as_the_caller_and_the_closing_line_is_true(host):
    host.start(QUIET)
    script = "id -u; chain 300; exit 7"
    done = host.run(ALICE, "wideprof", "record", "-o", "out", "--", "sh", "-c", script, status=7)
    assert done.stdout.startswith(f"{ALICE}\n")
    samples = Dump(host.folder / "out").info["events"][0]["samples"]
    assert samples > 20 and f"): {samples} samples in " in done.stderr


def test_the_end_of_the_target_ends_the_recording(host):
    host.start(QUIET)
    target = host.spawn(ALICE, "chain", 100_000)
    time.sleep(0.1)
    recorder = host.start_recording(ALICE, "out", "-p", target.pid)
    target.kill()
    assert recorder.wait(10) == 0


@pytest.mark.parametrize(
    "number, status, words", [(signal.SIGTERM, 0, "ended it early"), (signal.SIGKILL, 1, "cut short")]
)
def test_a_daemon_that_goes_is_told_of(host, number, status, words):
    host.start(QUIET)
    recorder = host.start_recording(ALICE, "out")
    wait_for(lambda: (host.folder / "out").stat().st_size, "the first chunk")
    host.daemon.send_signal(number)
    assert recorder.wait(10) == status and words in recorder.stderr.read()
    assert Dump(host.folder / "out").info["duration_s"] >= 0


def test_ctrl_c_ends_the_wait_for_a_daemon_that_hangs(host):
    host.start(QUIET)
    recorder = host.start_recording(ALICE, "out")
    host.daemon.send_signal(signal.SIGSTOP)
    for _ in range(2):
        recorder.send_signal(signal.SIGINT)
        time.sleep(0.2)
    assert recorder.wait(5) == 1 and "interrupted" in recorder.stderr.read()


def test_stat_prints_each_interval_as_it_ends(host):
    host.start(QUIET)
    stat = host.spawn(ALICE, "wideprof", "stat", "-I", 200, "--json", "--", "chain", 100_000)
    rows = [json.loads(stat.stdout.readline()) for _ in range(2)]
    stat.terminate()
    assert all(0 < row["cpu_seconds"] <= row["duration_s"] * 1.1 for row in rows)
    assert stat.wait(10) == 128 + signal.SIGTERM


def test_doctor_judges_by_the_daemon_without_root(host):
    absent = host.run(ALICE, "wideprof", "doctor", status=3).stdout
    assert "sudo" in absent and "wideprofd" in absent
    host.start(QUIET)
    assert host.run(ALICE, "wideprof", "doctor").stdout.startswith("ok ")


def test_hosts_that_fail_are_rows_with_their_cause(host):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        name = f"127.0.0.1:{closed.getsockname()[1]}"
        (host.folder / "hosts").write_text(f"{name}\r\n")
        table = host.run(ALICE, "wideprof", "stat", "--inventory", "hosts", status=1)
        lines = host.run(ALICE, "wideprof", "stat", "--inventory", "hosts", "--json", status=1)
    assert table.stdout.splitlines()[1].startswith(f"{name}  failed: ")
    row = json.loads(lines.stdout)
    assert row["host"] == name and "connect" in row["error"] and row["cpi"] is None


@pytest.mark.parametrize(
    "arguments, words",
    [
        ("record --host http://127.0.0.1:1", "https"),
        ("record --host 127.0.0.1:1 -- true", "runs here"),
        ("record --ca hosts", "--host"),
        ("record --last 1m -d 1s", "-d"),
        ("record --last 1m --to 02:30", "either"),
        ("record --from 10m", "-2h"),
        ("record --from -1h --to -2h", "later"),
        ("stat --inventory hosts", "hosts: line 2"),
        ("stat --inventory hosts -I 1s", "-I"),
        ("top -- true", "-p PID"),
    ],
)
def test_wrong_usage_gets_one_line(host, arguments, words):
    (host.folder / "hosts").write_text("# web\nnot a host\n")
    message = host.run(ALICE, "wideprof", *arguments.split(), status=2).stderr
    assert words in message and message.count("\n") == 1
