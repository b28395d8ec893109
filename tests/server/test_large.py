"""A selection too large to draw whole, against sums made here from the dumps' folded stacks."""

import collections
import re
from types import SimpleNamespace

import pytest

from fleet.stores import Fleet, Store
from reading.dump import wideprof
from server.served import api, serving


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    fleet, store = Fleet.make(folder / "fleet", hosts=4, hours=2, dumps=2, samples=6400), Store(folder / "store")
    store.add_symbols(fleet.binaries)
    store.run("ingest", fleet.folder / "dumps")
    folded = wideprof("export", *fleet.dumps, "-f", "folded", "--symbols", store.folder / "symbols").stdout
    unmarked = re.sub(r"_\[k]|;\[broken]|;\[truncated]", "", folded)
    lines = (line.rpartition(" ") for line in unmarked.splitlines())
    stacks = [(text.split(";")[1:], int(count)) for text, _, count in lines]
    with serving(store.folder) as server:
        whole = server.get("top", limit=1)
        assert whole["samples"] == sum(count for _, count in stacks) > 100_000
        yield SimpleNamespace(server=server, stacks=stacks, period=whole["value"] / whole["samples"])


def calls(large, of_stack):
    sums = collections.Counter()
    for stack, count in large.stacks:
        names = of_stack(stack)
        for call in set(zip(names, names[1:])):
            sums[call] += count * large.period
    return sums


def test_the_graph_says_that_it_is_pruned(large):
    reply = large.server.ask(api("graph"))
    assert reply.headers["Wideprof-Pruned"] == "1" and b"drawn as [other]" in reply.body
    assert "Wideprof-Pruned" not in large.server.ask(api("graph", filter="host=host-000")).headers


def test_callers_and_callees_are_exact(large):
    expected = calls(large, lambda stack: stack)
    ((name, callers),) = collections.Counter(callee for _, callee in expected).most_common(1)
    found = large.server.get("function", name=name)
    assert len(found["callers"]) == callers > 1
    for side, own in ("callers", 1), ("callees", 0):
        wanted = {call[1 - own]: value for call, value in expected.items() if call[own] == name}
        assert {call["name"]: call["value"] for call in found[side]} == wanted
    assert found["total"] == large.period * sum(count for stack, count in large.stacks if name in stack)


def test_the_call_graph_is_exact(large):
    graph = large.server.get("callgraph")
    names = [node["name"] for node in graph["nodes"]]
    kept = set(names)
    expected = calls(large, lambda stack: [name for name in stack if name in kept])
    assert len(kept) == 80 and len(graph["edges"]) >= 80
    for edge in graph["edges"]:
        assert edge["value"] == expected[names[edge["caller"]], names[edge["callee"]]]


def test_the_planted_regression_is_ranked_first_and_equal_hosts_differ_by_noise(large):
    sides = {"filter": ["service=checkout", "version=1.1"], "base_filter": ["service=checkout", "version=1.0"]}
    first, *_ = large.server.get("top", compare=1, **sides)["rows"]
    change = first["change"]["self"]
    assert (first["name"], change["before"], change["significant"]) == ("ValidateTwice", 0, True)
    sides = {"filter": "host=host-001", "base_filter": "host=host-003"}
    rows = large.server.get("top", compare=1, **sides)["rows"]
    assert rows and not any(row["change"]["self"]["significant"] for row in rows)


def test_cpi_is_the_planted_one(large):
    cpi = {row["service"]: row["cpi"] for row in large.server.get("cpi")["rows"]}
    assert (cpi["checkout"], cpi["search"]) == pytest.approx((0.8, 0.9), abs=0.02)


def test_each_example_of_the_console_runs(large):
    examples = large.server.get("meta")["queries"]
    assert examples and all(large.server.sql(example["sql"]).json()["columns"] for example in examples)
