import re
import signal
import socket
import subprocess
import threading

import pytest

from daemon.harness import ALICE, BOB, as_user, wait_for
from reading.dump import LAST, field, message, wideprof, write_chunks, zigzag_deltas

SHORT_REQUESTS = '[continuous]\nenabled = false\n[limits]\nmax_duration = "1s"\n'


def test_root_samples_by_itself_and_prints_frames(host):
    host.spawn(ALICE, "chain", 100_000)
    top = host.run(0, "WIDEPROF_SOCKET=", "wideprof", "top", "-d", "2s", "-u", ALICE)
    assert top.stdout.count("Functions of chain") == 2
    assert re.search(r"Function\n +(9\d|100)\.\d% +100\.0% +chain +Leaf\n", top.stdout)


def test_requests_are_renewed_until_the_budget_refuses(host):
    host.start(SHORT_REQUESTS + "seconds_per_hour_per_user = 2\n")
    host.spawn(ALICE, "chain", 100_000)
    host.spawn(BOB, "twin_a", 100_000)
    top = host.run(ALICE, "wideprof", "top", status=4)
    assert top.stdout.count("Functions of chain") >= 2 and "twin_a" not in top.stdout
    assert "seconds_per_hour_per_user" in top.stderr


@pytest.fixture
def tmux(host):
    def run(*arguments):
        return host.run(0, "tmux", "-f", "/dev/null", "-S", "tmux", *arguments).stdout

    run("new", "-d", "-x", 80, "-y", 20, *as_user(ALICE), "sh")
    yield run
    run("kill-server")


@pytest.mark.parametrize("ending", ["q", "C-c", "C-\\", "the daemon's death"])
def test_keys_work_and_the_terminal_is_put_back(host, tmux, ending):
    def await_screen(pattern):
        return wait_for(lambda: re.search(pattern, tmux("capture-pane", "-p")), pattern)

    host.start(SHORT_REQUESTS)
    tmux("send", "ulimit -c 0; stty -g >before; wideprof top", "Enter")
    await_screen("q: quit")
    if ending == "q":
        host.spawn(ALICE, "chain", 100_000)
        host.spawn(ALICE, "twin_a", 100_000)
        await_screen(r"> .* (chain|twin_a)\n.* (chain|twin_a)\n")
        tmux("send", "Space")
        second = await_screen(r"> .*\n.* (\S+)\n[\s\S]*PAUSED")[1]
        tmux("send", "Down")
        await_screen(rf"> .* {second}\n[\s\S]*Functions of {second}")
        tmux("resize-window", "-x", 30, "-y", 10)
        await_screen(r"\A.{27}\.\.\.\n(.*\n){8}PAUSED.*\n\Z")
    if " " in ending:
        host.daemon.send_signal(signal.SIGKILL)
    else:
        tmux("send", ending)
    wait_for(lambda: tmux("display", "-p", "#{alternate_on}#{cursor_flag}") == "01\n", "the end")
    tmux("send", "stty -g >after; echo done$?", "Enter")
    await_screen("done0")
    assert (host.folder / "after").read_text() == (host.folder / "before").read_text()


def window_with_counters(path, name):
    """A process and a function of that name, with 3 cycles for every 2 instructions."""
    events = [("cpu", "nanoseconds", 10**7), ("cycles", "count", 3000), ("instructions", "count", 2000)]
    header = message(message("web1", "", b"", "", "", 2), 1, "all")
    header += b"".join(field(4, message(event, unit)) for event, unit, _ in events)
    ids = [0] * 50 + [1] * 50 + [2] * 50
    zeros = [0] * len(ids)
    weights = [delta for *_, weight in events for delta in zigzag_deltas([weight] * 50)]
    samples = message(zeros, zeros, ids, weights, zeros, zeros, zeros, [1] * len(ids), [1] * len(ids))
    chunk = field(1, header) + field(3, name) + field(4, message(0, 1, "[kernel]"))
    chunk += field(5, message(7, 7, 1, 1)) + field(6, message([0], [0], [1], [1], [0], [0]))
    return write_chunks(path, chunk + field(7, samples) + field(9, message(10**9)) + LAST).read_bytes()


def test_cpi_is_shown_and_hostile_names_stay_text(tmp_path):
    window = window_with_counters(tmp_path / "window", b"\x1b[2Jx\n")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(tmp_path / "socket"))
        listener.listen()

        def answer_once():
            with listener.accept()[0] as client:
                client.recv(4096)
                client.sendall(b"HTTP/1.1 200 OK\r\n\r\n" + len(window).to_bytes(8, "little") + window)

        threading.Thread(target=answer_once, daemon=True).start()
        frame = wideprof("top", "--socket", tmp_path / "socket", stdin=subprocess.DEVNULL).stdout
    assert "\x1b" not in frame
    assert re.search(r"> +7 +50\.0% +1\.50 \S+ +\\x1b\[2Jx\\x0a\n", frame)
    assert re.search(r"100\.0% +100\.0% +1\.50 \S+ +\[kernel\] +\\x1b\[2Jx\\x0a\n", frame)
