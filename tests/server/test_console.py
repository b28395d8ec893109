"""Users' SQL: what it may not do, and how it ends."""

import contextlib
import json

import pytest

from daemon.harness import wait_for
from server.served import RUNAWAY, api, serving


@contextlib.contextmanager
def running(server, count=1):
    wait_for(lambda: not server.jobs(), "the end of earlier jobs")
    with contextlib.ExitStack() as stack:
        for _ in range(count):
            connection = stack.enter_context(contextlib.closing(server.connect()))
            connection.request("POST", api("query"), json.dumps({"sql": RUNAWAY}))
        wait_for(lambda: len(server.jobs()) >= min(count, 2), "the queries' start")
        yield


def test_values_keep_their_types_and_long_results_are_cut(server):
    found = server.sql("SELECT count(*) > 0 AS a, sum(count) AS a, [1], NULL, 'x' FROM samples").json()
    assert found["columns"][0] == "a" and not found["truncated"]
    assert found["rows"] == [[True, 13, [1], None, "x"]]
    found = server.sql("FROM range(10001)").json()
    assert found["truncated"] and len(found["rows"]) == 10_000


@pytest.mark.parametrize("body", ["", "[]", '{"sql": 1}', '{"sql": "SELECT 1", "format": "xls"}', "[" * 500_000])
def test_a_wrong_body(server, body):
    assert '{"sql"' in server.ask(api("query"), body).error


def test_a_mistake_is_named(server):
    assert "colour" in server.sql("SELECT colour FROM samples").error
    assert server.sql("SELECT 1" + " " * (1 << 20)).status == 413


def test_it_neither_writes_nor_reads_outside_the_tables(server, store, tmp_path):
    (tmp_path / "secret.csv").write_text("word\nswordfish\n")
    before = sorted((store / "tables").rglob("*"))
    for sql in (
        f"FROM read_text('{tmp_path}/secret.csv')",
        f"FROM read_text('{store}/tables/../../../{tmp_path.name}/secret.csv')",
        f"FROM read_blob('{store}/raw/dumps/*/*')",
        f"FROM glob('{tmp_path}/*')",
        f"COPY (SELECT 1) TO '{store}/tables/new.csv'",
        f"SELECT 1; COPY (SELECT 1) TO '{tmp_path}/new.csv'",
        f"ATTACH '{store}/tables/new.db'",
        "SET enable_external_access = true",
    ):
        reply = server.sql(sql)
        assert reply.status in (400, 403) and b"swordfish" not in reply.body, sql
    assert sorted((store / "tables").rglob("*")) == before
    assert not (tmp_path / "new.csv").exists()


def test_a_runaway_ends_with_its_client_and_others_are_served_meanwhile(server):
    with running(server):
        assert server.sql("SELECT 6 * 7").json()["rows"] == [[42]]
        assert server.jobs()
    wait_for(lambda: not server.jobs(), "the cancellation", timeout_s=10)


def test_the_pages_do_not_wait_behind_runaways_nor_does_the_server_s_end(tmp_path, store):
    with contextlib.ExitStack() as clients, serving(store) as server:
        clients.enter_context(running(server, 6))
        for cached in (store / "_cache").rglob("results/*"):
            cached.unlink()
        assert len(server.get("hosts")["rows"]) == 2
        assert server.get("breakdown")["samples"] == 13
        assert len(server.jobs()) >= 2


def test_a_runaway_ends_at_its_deadline(store, config):
    with serving(store, *config('sql_timeout = "500ms"')) as server:
        assert "took over 500 ms" in server.sql(RUNAWAY).error
        wait_for(lambda: not server.jobs(), "the cancellation", timeout_s=10)


def test_a_glutton_ends_at_its_memory(store, config):
    with serving(store, *config('sql_memory = "64MiB"')) as server:
        assert "memory" in server.sql("SELECT len(list(range)) FROM range(1000000000)").error.lower()
        assert server.sql("SELECT 1").json()["rows"] == [[1]]
