"""Ingest, upkeep and the views, held against what `wideprof` reads from the same dumps."""

import collections
import json
import shutil
import subprocess
from pathlib import Path

import pytest

from fleet.stores import BIN, Fleet, Store
from reading import dump


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    return Fleet.make(tmp_path_factory.mktemp("fleet"), hosts=8, hours=3, dumps=1, samples=400)


@pytest.fixture(scope="module")
def store(fleet, tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("it's a [store]*"))
    store.add_symbols(fleet.binaries)
    store.run("ingest", *fleet.dumps[::2])
    store.run("ingest", fleet.folder)
    return store


def folded(text):
    counts = collections.Counter()
    for line in text.splitlines():
        stack, count = line.replace("_[k]", "").rsplit(" ", 1)
        counts[stack] += int(count)
    return counts


@pytest.fixture(scope="module")
def truth(fleet):
    done = dump.wideprof("export", "-f", "folded", "--symbols", fleet.binaries, *fleet.dumps)
    assert "Inlined" in done.stdout and "ValidateTwice" in done.stdout and "[broken]" in done.stdout
    return folded(done.stdout)


def stacks_in_sql(store):
    sql = "SELECT process || ';' || array_to_string(stack, ';'), sum(count) FROM samples GROUP BY 1"
    return dict(store.rows(sql))


def test_stacks_equal_the_dumps(store, truth):
    assert stacks_in_sql(store) == truth
    assert folded(store.run("export", "-f", "folded")) == truth
    assert folded(store.run("export", "-f", "folded", "--lines")) == truth
    assert store.one("SELECT count(*) FROM samples WHERE function <> stack[-1]") == 0


def test_totals_equal_the_dumps(store, fleet):
    samples = [sample for path in fleet.dumps for sample in dump.read_samples(path.read_bytes())]
    expected = [(len(samples), sum(sample.weight for sample in samples))]
    for view in ("samples", "totals"):
        assert store.rows(f"SELECT sum(count), sum(value) FROM {view}") == expected
    assert store.rows("SELECT sum(samples), sum(profiled_cpu_ns) FROM dumps") == expected


def test_dimensions(store):
    assert store.rows(
        """SELECT DISTINCT host, service, version, labels['zone'], binary, file
           FROM samples WHERE function = 'ValidateTwice' ORDER BY host LIMIT 1"""
    ) == [("host-002", "checkout", "1.1", "eu", "checkout", "/src/checkout/part14.c")]
    assert store.rows("SELECT DISTINCT service FROM totals ORDER BY 1") == [
        ("checkout",), ("kworker/0:1",), ("search",), ("shipper",)
    ]


def test_counters_and_dumps(store, fleet):
    assert store.rows(
        """SELECT service, platform, round(sum(cycles) / sum(instructions), 3) FROM counters
           WHERE cgroup IS NOT NULL AND platform LIKE 'Intel%' GROUP BY ALL ORDER BY 1"""
    ) == [("checkout", "Intel Xeon Platinum 8480", 1.0), ("search", "Intel Xeon Platinum 8480", 1.1)]
    info = json.loads(dump.wideprof("info", "--json", *fleet.dumps).stdout)
    assert store.rows("SELECT sum(lost), sum(complete), sum(broken), sum(missing_symbols) FROM dumps") == [
        (info["events"][0]["lost"], info["stacks"]["complete"], info["stacks"]["broken"], 0)
    ]


def test_a_selection_is_exported(store, truth):
    shipper = {stack: n for stack, n in truth.items() if stack.startswith("shipper;")}
    assert folded(store.run("export", "-f", "folded", "--where", "service=shipper")) == shipper
    hour = store.run("export", "-ffolded", "--from=2026-06-01T01:00:00Z", "--to=2026-06-01T02:00:00Z")
    assert folded(hour).total() == 8 * 400
    wrong = store.attempt("export", "-f", "folded", "--where", "colour=red")
    assert wrong.returncode == 2 and "label:KEY" in wrong.stderr


def test_old_samples_gain_names_and_then_lines(fleet, truth, tmp_path):
    store = Store(tmp_path / "store")
    store.run("ingest", *fleet.dumps)
    unnamed = "SELECT sum(count) FROM samples WHERE function LIKE '[%'"
    assert store.one(unnamed) == store.one("SELECT sum(missing_symbols) FROM dumps") > 5000

    for binary in [path for path in fleet.binaries.rglob("*") if path.is_file()]:
        stripped = tmp_path / "stripped" / binary.relative_to(fleet.binaries)
        stripped.parent.mkdir(exist_ok=True, parents=True)
        subprocess.run(["strip", "--strip-debug", "-o", stripped, binary], check=True)
    store.add_symbols(tmp_path / "stripped")
    store.run("upkeep")
    assert store.one(unnamed) is None
    assert store.one("SELECT count(line) FROM samples") == 0

    store.run("ingest", "--symbols", fleet.binaries, fleet.dumps[0])
    assert stacks_in_sql(store) == truth
    assert folded(store.run("export", "-f", "folded")) == truth
    assert store.one("SELECT sum(missing_symbols) FROM dumps") == 0


def test_bad_dumps_and_copies_are_set_aside(fleet, tmp_path):
    store, good = Store(tmp_path / "store"), fleet.dumps[0]
    flipped = bytearray(good.read_bytes())
    flipped[-40] ^= 1
    bad = {"empty": b"", "text": b"hello\n", "flipped": flipped}
    for name, content in bad.items():
        (tmp_path / name).write_bytes(content)
    done = store.attempt("ingest", good, good, tmp_path / "absent", *(tmp_path / name for name in bad))
    assert done.returncode == 1
    assert "absent: No such file" in done.stderr and "added 1 dump with 400 samples" in done.stderr
    reasons = sorted(path.read_text() for path in store.folder.glob("raw/rejected/*.reason"))
    assert [reason[:13] for reason in reasons] == ["it is corrupt", "it is empty\n", "it is not a w"]

    whole = [(1, "a", 0, [b"f"])] * 4
    first = dump.write_chunks(tmp_path / "whole", dump.chunk_of((1, "[kernel]"), whole) + dump.LAST)
    thinned = dump.write_chunks(tmp_path / "thin", dump.chunk_of((1, "[kernel]"), whole[:2]) + dump.LAST)
    store.run("ingest", first)
    assert "had 2 dumps already" in store.attempt("ingest", thinned, good).stderr
    assert store.one("SELECT sum(count) FROM samples") == 404


def test_retention_by_size_and_age(fleet, tmp_path):
    store, settings = Store(tmp_path / "store"), tmp_path / "fleet.toml"
    for hour in range(3):
        store.run("ingest", *fleet.dumps[8 * hour : 8 * hour + 8])
    kept = lambda: [*store.folder.glob("tables/*/*/*"), *store.folder.glob("raw/dumps/*/*.wprof")]
    limit = sum(path.stat().st_size for path in kept()) - 1000
    settings.write_text(f"[store]\nmax_size = {limit}\n")
    store.run("upkeep", "--config", settings)
    assert store.rows("SELECT hour(time), sum(count) FROM samples GROUP BY 1 ORDER BY 1") == [(1, 3200), (2, 3200)]
    assert folded(store.run("export", "-f", "folded")).total() == 6400
    assert len(list(store.folder.glob("raw/dumps/*/*.wprof"))) == 16

    settings.write_text('[store]\nretention = "1s"\n')
    subprocess.run(["sleep", "1"], check=True)
    store.run("upkeep", "--config", settings)
    assert kept() == [] and store.one("SELECT count(*) FROM samples") == 0


def test_tables_are_rebuilt_from_raw_dumps(store, truth, tmp_path):
    copy = Store(Path(shutil.copytree(store.folder, tmp_path / "store")))
    guide = (dump.ROOT / "docs/fleet-store.md").read_text().split("### Rebuilding")[1].split("\n## ")[0]
    script = "\n".join(line for line in guide.splitlines() if line.startswith("    "))
    subprocess.run(["sh", "-ec", script], cwd=tmp_path, env={"PATH": f"{BIN}:/usr/bin"}, check=True)
    assert stacks_in_sql(copy) == truth


def test_a_snapshot_has_every_table(store, tmp_path):
    store.run("snapshot", tmp_path / "now")
    views = (tmp_path / "now/views.sql").read_text()
    tables = [name for (name,) in store.rows("SHOW TABLES")]
    assert all(f"VIEW {name} " in views for name in [*tables, "stored_stacks"])
    assert all(list(folder.glob("*.parquet")) for folder in (tmp_path / "now").glob("stored_*"))
    assert store.attempt("snapshot", tmp_path / "now").returncode == 2


def test_a_dump_that_was_cut_short_does_not_keep_the_whole_one_out(tmp_path):
    store = Store(tmp_path / "store")
    chunk = dump.chunk_of((1, "[kernel]"), [(1, "a", 0, [b"f"])] * 4)
    cut = dump.write_chunks(tmp_path / "cut", chunk)
    result = subprocess.run(store.command("ingest", cut), capture_output=True, text=True)
    assert "cut short" in result.stderr
    store.run("ingest", dump.write_chunks(tmp_path / "whole", chunk + dump.LAST))
    assert store.one("SELECT sum(samples) FROM dumps WHERE whole") == 4
