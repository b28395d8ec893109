"""What `query` prints, and what it refuses."""

import csv
import io
import json

import pytest

from fleet.stores import Store
from reading import dump

NAMES = ["=1+1", "@SUM(A1)", "-2+3", 'a,"b"', "\x1b[31mred", "two\nlines", "it's", "naïve"]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sql")
    stacks = [(i, name, 0, [b"main", name.encode()]) for i, name in enumerate(NAMES)]
    stacks.append((99, b"bad\xff", 0, [b"main", b"bad\xff"]))
    path = dump.write_chunks(folder / "a.wprof", dump.chunk_of((1, "[kernel]"), stacks) + dump.LAST)
    store = Store(folder / "store")
    store.run("ingest", path)
    return store


def test_names_stay_text(store):
    sql = "SELECT process, function, stack, -count AS minus FROM samples"
    rows = json.loads(store.run("query", "--format", "json", sql))
    assert sorted(row["process"] for row in rows) == sorted([*NAMES, "bad\\xff"])
    assert all(row["stack"] == ["main", row["process"]] and row["minus"] == -1 for row in rows)
    printed = {form: store.run("query", "--format", form, sql) for form in ("table", "csv", "json")}
    assert not any("\x1b" in text for text in printed.values())
    assert len(printed["table"].splitlines()) == len(rows) + 1
    cells = list(csv.reader(io.StringIO(printed["csv"])))[1:]
    assert {"'=1+1", "'@SUM(A1)", "'-2+3", 'a,"b"', "naïve"} <= {row[0] for row in cells}
    assert {row[3] for row in cells} == {"-1"}


def test_types_in_json(store):
    sql = "SELECT NULL, 'nan'::DOUBLE, 0.5, true, '', labels, time, binary FROM samples LIMIT 1; -- one"
    assert store.rows(sql) == [(None, None, 0.5, True, "", {"env": "prod"}, "2027-01-15 08:00:00", "[kernel]")]


@pytest.mark.parametrize(
    "sql",
    [
        "FROM read_text('{secret}')",
        "FROM read_text('{store}/tables/../../secret')",
        "FROM read_text('./tables/../../secret')",
        "FROM read_text('./tables/../catalog/*')",
        "FROM glob('{store}/../*')",
        "FROM read_blob('{store}/raw/dumps/*/*')",
        "COPY (SELECT 1) TO '{store}/tables/made'",
        "SELECT 1; COPY (SELECT 1) TO '{store}/tables/made'",
        "ATTACH '{store}/tables/made'",
        "SET enable_external_access = true",
        "FROM wideprof_rows(1::UBIGINT)",
    ],
)
def test_sql_reads_only_the_tables_and_writes_nothing(store, sql):
    secret = store.folder.parent / "secret"
    secret.write_text("hunter2")
    done = store.attempt("query", sql.format(secret=secret, store=store.folder))
    assert done.returncode in (2, 3) and done.stdout == "" and len(done.stderr.splitlines()) == 1
    assert not (store.folder / "tables/made").exists()


@pytest.mark.parametrize(
    "limit, sql, words",
    [
        ("--timeout=300ms", "SELECT sum(hash(range)) FROM range(10000000000000)", "took over"),
        ("--memory=64MiB", "SELECT count(DISTINCT range) FROM range(1000000000)", "memory"),
        ("--max-rows=5", "FROM range(10000000000000)", "over 5 rows"),
    ],
)
def test_limits(store, limit, sql, words):
    done = store.attempt("query", limit, sql)
    assert done.returncode == 4 and words in done.stderr


def test_mistakes_are_named(store, tmp_path):
    assert "SHOW TABLES" in store.attempt("query", "FROM sample_s").stderr
    assert "colour" in store.attempt("query", "SELECT colour FROM samples").stderr
    assert "there is no store" in Store(tmp_path).attempt("query", "SELECT 1").stderr


def test_the_cache_spares_what_is_random(store):
    assert store.one("SELECT random()") != store.one("SELECT random()")
