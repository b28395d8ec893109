"""The cluster takes minutes and a 450 MB download, so it runs only with WIDEPROF_SPARK=1."""

import json
import os
import runpy

import pytest
from fleet.spark_cluster import JOB, Cluster, wait_for
from fleet.stores import BIN, Fleet, Store
from fleet.written import Stack, Window, deliver

PROGRAM = BIN / "wideprof-fleet"

# Every view, in SQL that both engines take.
QUERIES = [
    """SELECT host, service, version, labels['zone'] AS zone, CAST(time AS STRING) AS minute,
       sum(count) AS n, sum(value) AS v FROM totals GROUP BY ALL""",
    "SELECT function, binary, file, line, sum(count) AS n, sum(value) AS v FROM samples GROUP BY ALL",
    "SELECT process, stack, sum(count) AS n FROM samples WHERE host = 'host-002' GROUP BY ALL",
    "SELECT count(*) AS n FROM campaign_samples",
    "SELECT count(*) AS n FROM campaign_totals",
    "SELECT host, service, cgroup, cycles, instructions, cpi, coverage FROM counters",
    "SELECT id, host, samples, lost, completeness, overhead, missing_symbols, labels FROM dumps",
    "SELECT binary, has_symbols, sum(count) AS n FROM binaries GROUP BY ALL",
]

# Notes who ran what. On one worker it never ends, so that its task is sure to be lost.
WRAPPER = """#!/bin/sh
echo "$*" >> "$0.${{WORKER_NAME:-driver}}"
[ "$WORKER_NAME" = {stuck_on} ] || exec "{program}" "$@"
"{program}" "$@"
sleep 600
"""


def wrap(path, stuck_on):
    path.write_text(WRAPPER.format(program=PROGRAM, stuck_on=stuck_on))
    path.chmod(0o755)
    return path


def unordered(text):
    return sorted(json.dumps(row, sort_keys=True) for row in json.loads(text))


def embedded_answers(store):
    return [unordered(store.run("query", "--format=json", sql)) for sql in QUERIES]


def test_the_tasks_share_pending_dumps_and_may_be_repeated(tmp_path):
    job = runpy.run_path(str(JOB))
    store = Store(tmp_path / "store")
    deliver(store, [Window("a", minute, [Stack("web", "main", 10)]) for minute in range(12)])
    remote = job["Store"](str(store.folder), str(PROGRAM))
    tasks = job["plan_tasks"]([], 3)
    added = [remote.ingest(["--no-upkeep", *task], tmp_path).counts["dumps"] for task in tasks * 2]
    assert sum(added) == 12 and all(added[:3]) and not any(added[3:])
    assert store.one("SELECT sum(count) FROM samples") == 120

    (tmp_path / "bad.wprof").write_text("not a dump")
    result = remote.ingest([str(tmp_path / "bad.wprof")], tmp_path)
    assert not result.is_clean and "aside" in result.notices
    with pytest.raises(job["Failure"], match="not shared"):
        remote.ingest([], tmp_path / "absent")
    with pytest.raises(job["Failure"], match="--part takes"):
        remote.ingest(["--part=4/3"], tmp_path)
    assert job["plan_tasks"](list("abcde"), 2) == [list("abc"), list("de")]


@pytest.fixture
def cluster(tmp_path):
    if os.environ.get("WIDEPROF_SPARK") != "1":
        pytest.skip("a Spark cluster takes minutes: set WIDEPROF_SPARK=1")
    cluster = Cluster(tmp_path)
    try:
        cluster.start(["first", "second"])
        yield cluster
    finally:
        for name in list(cluster.daemons):
            cluster.kill(name)


def test_two_workers_give_the_embedded_answers_also_when_one_is_killed(cluster, tmp_path):
    fleet = Fleet.make(tmp_path / "fleet", hosts=8, hours=3, dumps=2, samples=2000)
    inputs = [fleet.folder / "dumps", "--symbols", fleet.binaries]
    alone, shared, wounded = (Store(tmp_path / name) for name in ("alone", "shared", "wounded"))
    alone.run("ingest", *inputs)
    expected = embedded_answers(alone)
    assert alone.one("SELECT sum(count) FROM samples WHERE function = 'ValidateTwice'") > 0

    def submit(command, store, *arguments, program=PROGRAM):
        return cluster.submit(command, "--store", store.folder, "--program", program, *arguments)

    def finish(job):
        output, _ = job.communicate(timeout=300)
        assert job.returncode == 0, output + cluster.log("job")[-4000:]
        return output

    logged, stuck = wrap(tmp_path / "logged", "nobody"), wrap(tmp_path / "stuck", "first")
    counts = json.loads(finish(submit("ingest", shared, "--tasks", 4, *inputs, program=logged)))
    assert counts == {"dumps": 48, "samples": 96_000, "repeats": 0}
    assert all((tmp_path / f"logged.{worker}").exists() for worker in ("first", "second"))
    assert embedded_answers(shared) == expected
    assert list(map(unordered, finish(submit("query", shared, *QUERIES)).splitlines())) == expected

    job = submit("ingest", wounded, "--tasks", 4, *inputs, program=stuck)
    lost = tmp_path / "stuck.first"
    wait_for("the first worker's task", lambda: lost.exists() and lost.read_text().endswith("\n"))
    wait_for("ingest to be under way", lambda: any(wounded.folder.glob("raw/dumps/*/*.wprof")))
    cluster.kill("first")
    finish(job)
    assert lost.read_text() in (tmp_path / "stuck.second").read_text()
    assert embedded_answers(wounded) == expected
    assert list(map(unordered, finish(submit("query", wounded, *QUERIES)).splitlines())) == expected
    assert not list(wounded.folder.glob("snapshot-*"))
