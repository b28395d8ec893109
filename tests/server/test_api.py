"""The API's answers, on a store whose every sample is known."""

import csv
import gzip
import io
import subprocess

import pytest

from collector.dumps import make_dump
from collector.harness import Collector
from collector.simulated_hosts import SimulatedHost
from daemon.harness import wait_for
from exports.tools import pprof_top
from reading.dump import run
from server.conftest import COMMAS, FORMULA, MARKUP, START, write_dump
from server.served import FLEET, api, serving

MS10 = 10**7


def samples(server, by, **selection):
    return {row["key"]: row["samples"] for row in server.get("breakdown", by=by, **selection)["rows"]}


def test_the_page_is_built_in_and_runs_only_its_own_script(server):
    page = server.ask("/", headers={"Accept-Encoding": "gzip"})
    assert b"<script" in gzip.decompress(page.body)
    policy = page.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy


def test_meta(server):
    meta = server.get("meta")
    assert meta["events"] == [{"name": "cpu", "unit": "nanoseconds"}]
    assert (meta["first"], meta["last"]) == (START, START + 120)
    assert "label.zone" in meta["dimensions"]
    for dimension in meta["dimensions"]:
        assert sum(samples(server, dimension).values()) == 13


def test_a_breakdown_adds_up_by_row_and_by_step(server):
    found = server.get("breakdown", by="service", limit=2)
    assert (found["value"], found["samples"], found["groups"]) == (13 * MS10, 13, 3)
    assert (found["start"], found["step"]) == (START, 60)
    assert found["series"] == [
        {"key": "shop", "values": [3 * MS10, 3 * MS10, 4 * MS10]},
        {"key": "backup", "values": [MS10, MS10, 0]},
    ]
    assert found["other"] == [0, 0, MS10]
    shop, backup = found["rows"]
    assert (backup["first"], backup["last"]) == (START, START + 60)
    assert shop["error"] == pytest.approx(1.96 * (10 / 13 * 3 / 13 / 13) ** 0.5, rel=0.25)


@pytest.mark.parametrize(
    "selection, expected",
    [
        ({"filter": ["service=shop", "service=backup"]}, {"web1": 8, "web2": 4}),
        ({"filter": ["service=shop", "host!=web1"]}, {"web2": 4}),
        ({"filter": ["service!=shop", "service!=backup"]}, {"web2": 1}),
        ({"filter": f"function={COMMAS}"}, {"web2": 1}),
        ({"filter": f"label.zone={MARKUP}"}, {"web2": 5}),
        ({"filter": "label.absent="}, {"web1": 8, "web2": 5}),
        ({"filter": "stack=serve"}, {"web1": 6, "web2": 3}),
        ({"filter": "host=' OR 1=1 --"}, {}),
        ({"from": START + 60, "to": START + 120}, {"web1": 4}),
        ({"from": START + 9000}, {}),
        ({"event": "cycles"}, {}),
    ],
)
def test_selections(server, selection, expected):
    assert samples(server, "host", **selection) == expected


@pytest.mark.parametrize(
    "path, status, words",
    [
        (api("breakdown", by="colour"), 400, "no dimension"),
        (api("breakdown", filter="service"), 400, "service=web"),
        (api("breakdown", limit="nan"), 400, "limit takes a number"),
        (api("graph", to="1e99"), 400, "to takes a number"),
        (api("graph", **{"from": 2, "to": 1}), 400, "ends before"),
        (api("graph", compare=1, base_filter=b"\xff"), 400, "not a filter"),
        (api("function"), 400, "name="),
        (api("download", format="xls"), 400, "pprof, folded or csv"),
        (api("query"), 400, "takes POST"),
        ("/hosts.json", 404, "no such route"),
    ],
)
def test_a_wrong_request_is_told_the_cure(server, path, status, words):
    reply = server.ask(path)
    assert reply.status == status and words in reply.error


def test_callers_and_callees_count_a_recursive_sample_once(server):
    found = server.get("function", name="serve")
    assert (found["value"], found["self"], found["total"]) == (13 * MS10, 6 * MS10, 9 * MS10)
    calls = {side: {c["name"]: c["value"] / MS10 for c in found[side]} for side in ("callers", "callees")}
    assert calls == {"callers": {"main": 9, "serve": 3}, "callees": {"serve": 3, "parse": 3}}
    assert server.get("function", name="absent")["total"] == 0


def test_call_graph_and_top_table(server):
    graph = server.get("callgraph", filter="host=web1")
    names = [node["name"] for node in graph["nodes"]]
    edges = {(names[e["caller"]], names[e["callee"]]): e["value"] / MS10 for e in graph["edges"]}
    assert edges == {("main", "serve"): 6, ("main", "copy"): 2, ("serve", "serve"): 2, ("serve", "parse"): 2}
    top = server.get("top", filter="host=web1")["rows"]
    expected = {"main": (0, 8), "serve": (4, 6), "parse": (2, 2), "copy": (2, 2)}
    for rows in top, graph["nodes"]:
        assert {row["name"]: (row["self"] / MS10, row["total"] / MS10) for row in rows} == expected


def test_a_comparison_holds_both_sides(server):
    alone = server.ask(api("graph", filter="version=2")).body
    both = server.ask(api("graph", filter="version=2", compare=1, base_filter="version=1")).body
    assert b"wideprof graph" in alone and b"copy" not in alone and b"copy" in both


def test_downloads(server, tmp_path):
    folded = server.ask(api("download", format="folded", filter="host=web1"))
    assert folded.headers["Content-Disposition"].startswith("attachment")
    lines = ["backup;main;copy 2", "shop;main;serve 4", "shop;main;serve;serve;parse 2"]
    assert sorted(folded.body.decode().splitlines()) == lines
    (tmp_path / "p.pb.gz").write_bytes(server.ask(api("download", format="pprof")).body)
    assert pprof_top(tmp_path, "p.pb.gz")["serve"] == (6 * MS10, 9 * MS10)


def test_markup_and_formulas_stay_text(server):
    reply = server.ask(api("breakdown", by="process"))
    assert MARKUP in [row["key"] for row in reply.json()["rows"]]
    for answer in reply, server.ask(api("breakdown", by=MARKUP)):
        assert answer.headers["Content-Type"] == "application/json"
        assert answer.headers["X-Content-Type-Options"] == "nosniff"
    console = server.sql('SELECT DISTINCT function FROM samples', format="csv")
    for table in server.ask(api("download", format="csv")), console:
        names = {row["function"] for row in csv.DictReader(io.StringIO(table.body.decode()))}
        assert {f"'{FORMULA}", COMMAS} <= names


def test_hosts_without_a_collector(server):
    web1, web2 = server.get("hosts")["rows"]
    assert (web1["name"], web1["samples"], web1["lost"], web1["completeness"]) == ("web1", 8, 2, 0.8)
    assert web2["labels"]["zone"] == MARKUP and web2["last_contact"]


def test_an_empty_store_has_empty_answers_and_an_absent_one_is_refused(tmp_path):
    done = subprocess.run([FLEET, "serve", "--store", tmp_path], capture_output=True, text=True, timeout=20)
    assert done.returncode == 1 and "there is no store" in done.stderr
    run(FLEET, "ingest", "--store", tmp_path)
    with serving(tmp_path) as server:
        assert server.get("meta")["last"] is None
        for route in "breakdown", "top", "hosts", "cpi":
            assert server.get(route)["rows"] == []
        assert server.get("callgraph")["nodes"] == server.get("function", name="f")["sources"] == []
        for path in api("graph"), *(api("download", format=f) for f in ("pprof", "folded", "csv")):
            assert server.ask(path).status == 200


def test_with_an_inventory_it_collects(fleet, keys, tmp_path):
    async def refusing(path, writer):
        writer.close()

    good, bad = fleet.start(SimulatedHost()), fleet.start(SimulatedHost(fault=refusing))
    good.add(make_dump("shop"))
    files = Collector(tmp_path, keys)
    files.list_hosts(good=(good, "zone=eu"), bad=bad)
    with serving(files.store, "--inventory", files.inventory, "--config", files.config) as server:
        wait_for(lambda: samples(server, "host") == {"good": 3}, "the dump")
        wait_for(lambda: server.get("hosts")["rows"][0]["error"], "the failure")
        failing, well = server.get("hosts")["rows"]
        assert (failing["name"], failing["samples"]) == ("bad", 0)
        assert (well["error"], well["labels"]["zone"], well["missing_symbols"]) == (None, "eu", ["app"])


def test_a_repeated_comparison_follows_the_store(tmp_path):
    store = tmp_path / "store"
    run(FLEET, "ingest", "--store", store)
    with serving(store) as server:
        for minute in 1, 2:
            dump = write_dump(tmp_path / f"{minute}.wprof", [("shop", "main")], minute=minute)
            run(FLEET, "ingest", "--store", store, dump)
            assert [server.get("top", compare=1)["samples"] for _ in range(2)] == [minute] * 2
