"""Kills, rivals and a full disk lose nothing and count nothing twice."""

import os
import random
import subprocess
import time

import pytest

from fleet.stores import Fleet, Store

KILLS = 100 if os.environ.get("WIDEPROF_SOAK") else 6
SAMPLES = 500
# Three tables that are written apart, and so agree only if each change is atomic.
SUMS = """SELECT (SELECT count(*) - count(DISTINCT id) FROM dumps), (SELECT sum(samples) FROM dumps),
          (SELECT sum(count) FROM totals), (SELECT sum(count) FROM samples WHERE len(stack) > 0)"""


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    return Fleet.make(tmp_path_factory.mktemp("fleet"), hosts=4, hours=3, dumps=KILLS // 2, samples=SAMPLES)


def consistent_count(store):
    ((repeats, *sums),) = store.rows(SUMS)
    assert repeats == 0 and len(set(sums)) == 1, sums
    return sums[0] or 0


def expect_whole(store, dumps):
    assert consistent_count(store) == len(dumps) * SAMPLES
    from_rollups = store.run("export", "-f", "folded").splitlines()
    assert sum(int(line.rsplit(" ", 1)[1]) for line in from_rollups) == len(dumps) * SAMPLES
    kept = [path.read_bytes() for path in store.folder.glob("raw/dumps/*/*.wprof")]
    assert sorted(kept) == sorted(path.read_bytes() for path in dumps)
    (catalog,) = store.folder.glob("catalog/*")
    assert len(list(store.folder.glob("tables/*/*/*"))) == len(catalog.read_text().splitlines()) - 2
    assert not [*store.folder.glob("_work/*"), *store.folder.glob("raw/pending/*.json")]


def test_kills_at_random_moments(fleet, tmp_path):
    store, chance, dumps = Store(tmp_path), random.Random(1), fleet.dumps
    chance.shuffle(dumps)
    start = time.monotonic()
    store.run("ingest", *dumps[:5])
    usual_s, killed, before = time.monotonic() - start, 0, 0
    while killed < KILLS:
        if killed == KILLS // 2:
            store.add_symbols(fleet.binaries)
        process = subprocess.Popen(store.command("ingest", *dumps[: 10 + 5 * killed]), stderr=subprocess.DEVNULL)
        time.sleep(chance.uniform(0, 1.2 * usual_s))
        process.kill()
        assert process.wait() in (0, -9)
        killed += process.returncode == -9
        before, earlier = consistent_count(store), before
        assert before >= earlier
    store.run("ingest", *dumps)
    expect_whole(store, dumps)
    assert store.one("SELECT count(*) FROM samples WHERE function LIKE '[%'") == 0


def test_rivals_and_readers(fleet, tmp_path):
    store, dumps = Store(tmp_path), fleet.dumps[:36]
    store.run("ingest", dumps[0])
    shares = [dumps, dumps[::2], dumps[::-3], dumps[10:]]
    rivals = [subprocess.Popen(store.command("ingest", *share)) for share in shares]
    counts = [consistent_count(store)]
    while any(rival.poll() is None for rival in rivals):
        counts.append(consistent_count(store))
    assert [rival.returncode for rival in rivals] == [0] * 4 and counts == sorted(counts)
    store.run("upkeep")
    expect_whole(store, dumps)


def test_a_full_disk(fleet, tmp_path):
    """The disk grows by steps, so it runs out in each part of the work."""
    if subprocess.run(["unshare", "--mount", "mount", "-t", "tmpfs", "none", tmp_path]).returncode:
        pytest.skip("mounting a small disk needs root")
    disk, dumps = tmp_path / "disk", fleet.dumps[:: len(fleet.dumps) // 6]
    disk.mkdir()
    script = f"""mount -t tmpfs -o size=16k none {disk}
        for size in $(seq 48 48 2000); do
          "$@" && exec cp -a {disk} {tmp_path}/copy
          mount -o remount,size=${{size}}k {disk}
        done; exit 1"""
    command = ["unshare", "--mount", "sh", "-c", script, "sh", *Store(disk).command("ingest", *dumps)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0 and done.stderr.count("No space left on device") >= 4, done.stderr
    assert "aside" not in done.stderr
    expect_whole(Store(tmp_path / "copy"), dumps)
