"""A stripped program is recorded and deleted, and another user names it from elsewhere."""

import contextlib
import functools
import http.server
import os
import shutil
import socket
import subprocess
import tempfile
import threading
import time
import urllib.request
from pathlib import Path

import pytest

from daemon.harness import ALICE, as_user, wait_for
from end_to_end.machine import require_bpf
from reading.addresses import Program
from reading.dump import BIN, Location, read_samples, run
from reading.inlined import LINES, SOURCE, build, has_inlined_calls, separate


class Scene:
    def __init__(self, folder):
        folder.chmod(0o755)
        self.folder, self.private = folder, folder / "private"
        self.private.mkdir(mode=0o700)
        shutil.copy(BIN / "wideprof", folder)
        self.app = build(self.private / "app")
        self.build_id = Program.read(self.app).build_id

    def wideprof(self, *arguments):
        cache = {"XDG_CACHE_HOME": str(self.private)}
        run(self.folder / "wideprof", *arguments, cwd=self.folder, env=os.environ | cache)

    def record(self, *flags):
        self.wideprof("record", "-qF999", *flags, "--", self.app)
        (self.folder / "profile.wprof").chmod(0o644)
        self.app.unlink()

    def as_other_user(self, *arguments, **variables):
        home = Path(tempfile.mkdtemp(dir=self.folder))
        os.chown(home, ALICE, ALICE)
        command = [*as_user(ALICE), self.folder / "wideprof", *arguments]
        variables |= {"HOME": str(home), "PATH": os.environ["PATH"]}
        return subprocess.run(
            command, cwd=self.folder, env=variables, capture_output=True, check=True, timeout=30
        )

    def stacks(self, *flags, **variables):
        """Each sample's calls, innermost first."""
        result = self.as_other_user("export", "-fwprof", "--process=app", *flags, **variables)
        self.notices = result.stderr.decode()
        return [
            [call for frame in reversed(sample.frames) for call in frame.locations]
            for sample in read_samples(result.stdout)
        ]


@pytest.fixture
def scene():
    require_bpf()
    with tempfile.TemporaryDirectory(prefix="wideprof-symbols-") as folder:
        yield Scene(Path(folder))


def expect_the_known_calls(stacks):
    main = Location("main", str(SOURCE), LINES["main"])
    right = [stack for stack in stacks if has_inlined_calls([stack[:3]]) and stack[3] == main]
    in_the_loop = [stack for stack in stacks if stack[1:2] == [main]]
    assert len(right) > 10 and len(right) + len(in_the_loop) > 0.9 * len(stacks)


def test_from_the_store_alone(scene):
    debug = separate(scene.app, scene.private / "debug")
    scene.wideprof("symbols", "add", debug, "--symbols", "store")
    scene.record()
    assert not any(call.function == "main" for stack in scene.stacks() for call in stack)
    assert "functions with no name (app" in scene.notices
    expect_the_known_calls(scene.stacks("--symbols", "store"))


def test_a_program_that_was_rebuilt_since_keeps_its_names(scene):
    scene.record()
    build(scene.app, "-O0")
    scene.wideprof("export", "-o", "named.wprof")
    scene.wideprof("export", "-o", "named.wprof", "--no-inline")
    (scene.folder / "named.wprof.old").chmod(0o644)
    expect_the_known_calls(scene.stacks("named.wprof.old"))


def test_with_symbols_needs_no_other_file(scene):
    scene.record("--with-symbols")
    expect_the_known_calls(scene.stacks())
    assert "(app" not in scene.notices


@contextlib.contextmanager
def debuginfod(folder, build_id):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        url = f"http://127.0.0.1:{(port := probe.getsockname()[1])}"
    command = ["debuginfod", "-F", f"-p{port}", "-d:memory:", folder]
    server = subprocess.Popen(command, stderr=subprocess.DEVNULL, env={"PATH": os.environ["PATH"]})

    def has_it():
        with contextlib.suppress(OSError):
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            return direct.open(f"{url}/buildid/{build_id}/debuginfo")

    try:
        wait_for(has_it, "debuginfod's scan")
        yield url
    finally:
        server.kill()
        server.wait()


def test_from_debuginfod_alone(scene):
    debug = separate(scene.app, scene.private / "served/debug")
    scene.record()
    with debuginfod(debug.parent, scene.build_id) as url:
        expect_the_known_calls(scene.stacks(DEBUGINFOD_URLS=url))
        listing = scene.as_other_user("annotate", "Cart::Total", DEBUGINFOD_URLS=url).stdout
    assert b"Scan(*this, item);" in listing


def test_a_file_that_debuginfod_cut_short_is_not_kept(scene):
    content = separate(scene.app, scene.private / "debug").read_bytes()
    scene.record()
    served = scene.private / f"buildid/{scene.build_id}/debuginfo"
    served.parent.mkdir(parents=True)
    (cache := scene.folder / "cache").mkdir()
    os.chown(cache, ALICE, ALICE)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=scene.private)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        served.write_bytes(content[:-100])
        scene.stacks(DEBUGINFOD_URLS=url, XDG_CACHE_HOME=str(cache))
        assert "it sent a file that is corrupt" in scene.notices
        served.write_bytes(content)
        expect_the_known_calls(scene.stacks(DEBUGINFOD_URLS=url, XDG_CACHE_HOME=str(cache)))
        server.shutdown()


def test_a_debuginfod_that_hangs_costs_only_what_it_was_asked_for(scene):
    separate(scene.app, scene.private / "debug")
    scene.record()
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url, start = f"http://127.0.0.1:{silent.getsockname()[1]}", time.monotonic()
        stacks = scene.stacks(DEBUGINFOD_URLS=url, DEBUGINFOD_TIMEOUT="1")
    assert time.monotonic() - start < 15
    assert "debuginfod failed (it did not answer in time)" in scene.notices
    assert any("__libc_start_main" in call.function for stack in stacks for call in stack)
