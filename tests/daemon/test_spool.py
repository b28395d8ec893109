"""Continuous mode, what collectors fetch, and crashes."""

import ctypes
import fcntl
import hashlib
import os
import random
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from daemon.harness import ALICE, Dump, wait_for
from end_to_end.recording import TWIN_A

QUICK = '[continuous]\nwindow = "1s"\nfrequency_hz = 99\n'


def sequence(cursor):
    return int(cursor.rsplit("-", 1)[1])


def test_windows_follow_each_other_and_hold_the_machines_state(host):
    host.start(QUICK + 'counters = "cgroup"\n[labels]\nzone = "a"\n')
    host.run(ALICE, "twin_a", 2200)
    host.daemon.send_signal(signal.SIGTERM)
    assert host.daemon.wait(15) == 0 and not host.socket.exists()
    listed = host.start().listing()["dumps"]
    dumps = [Dump(host.fetch(each["cursor"])) for each in listed]
    assert [sequence(each["cursor"]) for each in listed] == list(range(1, len(listed) + 1))
    assert sum(dump.count("twin_a", TWIN_A) for dump in dumps) == pytest.approx(218, rel=0.1)
    for dump in dumps:
        assert dump.info["whole"] and dump.info["labels"]["zone"] == "a"
        assert b"memory_available_bytes" in dump.bytes
    assert dumps[1].info["duration_s"] == pytest.approx(1, abs=0.1)
    assert host.listing(listed[0]["cursor"])["dumps"][0] == listed[1]
    assert host.listing("1234567812345678-9")["restarted"]


def test_history_takes_a_range_and_names_what_it_lacks(host):
    host.start(QUICK)
    host.run(ALICE, "twin_a", 700)
    middle = (
        time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(now := time.time())) + f"{now % 1:.3f}Z"[1:]
    )
    host.run(ALICE, "twin_b", 700)
    early = host.record(ALICE, "--from", "-2h", "--to", middle)
    late = host.record(ALICE, "--from", middle)
    assert early.count("twin_a") >= 50 and "twin_b" not in early.processes
    assert late.count("twin_b") >= 50 and "twin_a" not in late.processes
    assert early.info["notices"] and not late.info["notices"]
    host.run(ALICE, "wideprof", "record", "--from", "-3h", "--to", "-2h", status=1)


def test_only_a_sampled_binary_can_be_fetched_also_after_its_mount_is_gone(host):
    host.start(QUICK)
    content = (host.programs / "twin_a").read_bytes() + os.urandom(16)
    (host.folder / "image").write_bytes(content)
    (host.folder / "mount").mkdir()
    script = "mount -t tmpfs none mount; install image mount/app; rm image; exec mount/app 400"
    host.run(0, "unshare", "-m", "sh", "-ec", script)
    path = f"/v1/binaries/{hashlib.sha256(content).hexdigest()}"
    assert (
        wait_for(
            lambda: time.sleep(0.2) or (got := host.curl(path))[0] == 200 and got, "the fetch"
        )[1]
        == content
    )
    unsampled = hashlib.sha256((host.programs / "spawner").read_bytes()).hexdigest()
    for wrong in (unsampled, "../../etc/passwd", "%2e%2e%2fetc%2fpasswd"):
        assert host.curl(f"/v1/binaries/{wrong}", "--path-as-is")[0] in (400, 404)


def test_a_binary_that_was_replaced_is_not_sent_in_its_place(host):
    host.start(QUICK)
    app = host.folder / "app"
    app.write_bytes(content := (host.programs / "twin_a").read_bytes() + os.urandom(16))
    app.chmod(0o755)
    host.run(0, app, 300)
    path = f"/v1/binaries/{hashlib.sha256(content).hexdigest()}"
    wait_for(lambda: time.sleep(0.2) or host.curl(path)[0] == 200, "the fetch")
    shutil.copy(host.programs / "twin_b", app)
    assert host.curl(path)[0] == 404


def test_kills_and_a_full_disk_leave_every_listed_dump_whole_and_no_cursor_twice(host):
    """WIDEPROF_SOAK=1 makes it 100 kills."""
    host.state.mkdir()
    subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=16m,mode=700", "none", host.state], check=True
    )
    generator, seen, cursor = random.Random(1), {}, ""
    kills = 100 if os.environ.get("WIDEPROF_SOAK") else 8
    try:
        for kill in range(kills):
            host.start(QUICK)
            if kill % 8 == 3:
                subprocess.run(
                    ["dd", "if=/dev/zero", f"of={host.state}/filler"], capture_output=True
                )
            # The first window is written a moment after 1 s.
            time.sleep(
                generator.choice([generator.uniform(0, 1.2), generator.uniform(0.97, 1.02), 1.1])
            )
            listing = host.listing(cursor)
            host.daemon.kill()
            host.daemon.wait()
            assert not listing["restarted"]
            for each in listing["dumps"]:
                assert sequence(each["cursor"]) > max(seen, default=0)
                seen[sequence(each["cursor"])] = each["start"]
            cursor = listing["next"]
            if kill % 8 == 5:
                (host.state / "filler").unlink()
        (host.state / "filler").unlink(missing_ok=True)  # or windows would go as they are fetched
        final = host.start().listing()["dumps"]
        assert final and len(seen) >= kills / 5
        for each in final:
            assert seen.get(sequence(each["cursor"]), each["start"]) == each["start"]
            assert Dump(host.fetch(each["cursor"])).info["whole"]
    finally:
        host.close()
        subprocess.run(["umount", "-l", host.state], check=True)


def test_health_fails_when_the_events_stop_firing(host):
    pidfd_getfd, disable = 438, 0x2401
    assert host.start("").curl("/v1/health") == (200, b"ok\n")
    process = os.pidfd_open(host.daemon.pid)
    for link in Path(f"/proc/{host.daemon.pid}/fd").iterdir():
        if "perf_event" in os.path.realpath(link):
            event = ctypes.CDLL(None).syscall(pidfd_getfd, process, int(link.name), 0)
            fcntl.ioctl(event, disable)
            os.close(event)
    os.close(process)
    wait_for(lambda: time.sleep(0.5) or host.curl("/v1/health")[0] == 503, "the alarm")
    assert host.metrics()["healthy"] == 0


def test_a_second_daemon_and_a_dead_worker_each_get_a_clear_line(host):
    host.start("")
    flags = ["--config", host.config, "--socket", host.folder / "other", "--state-dir", host.state]
    assert host.run(0, host.daemon.args[0], *flags, status=1).stderr.count("\n") == 1
    os.kill(host.pids()[1], signal.SIGKILL)
    assert host.daemon.wait(10) == 1 and "worker" in host.log
