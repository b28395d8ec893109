import collections
import csv
import json
import math
import random
import re
import statistics
from pathlib import Path

import pytest
from fleet.stores import Store
from fleet.written import Stack, Window, fill
from pytest import approx

ROOT = Path(__file__).resolve().parents[2]
HOSTILE = "=cmd|'\x1b[2J"

WEB = [
    Stack("web", "main;Serve", 400),
    Stack("web", "main;Serve;libc.so.6!__GI___libc_malloc;libc.so.6!some_helper", 100),
    Stack("web", "main;Serve;libc.so.6!malloc;[kernel]!asm_exc_page_fault;[kernel]!memcpy", 50),
    Stack("web", "main;grpc::Server::Run();Handle", 200),
    Stack("web", "main;grpc::Server::Run()", 30),
    Stack("web", "main;grpc::Server::Run();Size<google::protobuf::Write(int)", 70),
    Stack("web", "main;XXH64<Serve", 40),
    Stack("web", "main;libz.so.1!4096", 60),
    Stack("web", "main;libz.so.1!4096;libc.so.6!__memmove_avx_unaligned_erms", 20),
    Stack("web", "main;8192", 20),
    Stack("web", "main;free_list_length", 10),
]


def ask(store, *arguments):
    return json.loads(store.run("query", "--format=json", *arguments))


def by(rows, *keys):
    found = {tuple(row[key] for key in keys) if keys[1:] else row[keys[0]]: row for row in rows}
    assert len(found) == len(rows)
    return found


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    lock = "libc.so.6!pthread_mutex_lock;libc.so.6!1234;[kernel]!futex_wait"
    waits = [
        Stack("db", f"main;Commit;std::mutex::lock();{lock}", 30, "locks", 5 * 10**6),
        Stack("db", f"main;Read;Log;{lock}", 100, "locks", 10**5),
        Stack("db", f"main;Commit;Log;{lock}", 100, "locks", 10**5),
        Stack("db", "main;Grow;operator new(unsigned long);libc.so.6!malloc", 4, "memory", 10**6),
        Stack("db", "libc.so.6!malloc", 9, "memory", 1000),
    ]
    windows = [
        Window("a", 0, WEB, {"zone": "eu"}),
        Window("b", 90, [Stack("db", "main;runtime.mallocgc", 80), Stack(HOSTILE, HOSTILE, 20)], weight=5),
        Window("c", 91, waits),
        Window("a", 5, [Stack("web", "main;Rare", 7)], campaign="deep"),
    ]
    return fill(Store(tmp_path_factory.mktemp("named") / "store"), windows)


def test_processes_are_weighted_and_count_their_samples(store):
    rows = ask(store, "processes")
    assert [(row["process"], row["value"], row["samples"]) for row in rows] == [
        ("web", 10 * 10**9, 1000),
        ("db", 4 * 10**9, 80),
        (HOSTILE, 10**9, 20),
    ]
    assert [row["share"] for row in rows] == approx([10 / 15, 4 / 15, 1 / 15])
    assert by(ask(store, "processes", "--by", "label:zone"), "label:zone")["eu"]["samples"] == 1000


def test_functions_and_lines_with_filters_times_and_campaigns(store):
    serve = ask(store, "functions", "--where", "service=web")[0]
    assert (serve["function"], serve["share"], serve["total"]) == ("Serve", 0.4, 0.59)
    assert serve["error"] == approx(1.96 * math.sqrt(0.4 * 0.6 / 1000))
    (main,) = ask(store, "Functions", "--total", "-n", "1", "--to", "2026-06-01T01:00:00Z")
    assert (main["function"], main["share"], main["self"], main["samples"]) == ("main", 1, 0, 1000)
    line = ask(store, "lines", "--from", "2026-06-01T01:00:00Z")[0]
    assert (line["function"], line["file"], line["line"]) == ("runtime.mallocgc", "app.c", 16)
    assert ask(store, "lines", "--where", "binary=libz.so.1")[0]["line"] is None
    assert ask(store, "functions", "--campaign", "deep")[0]["samples"] == 7
    assert ask(store, "functions", "-e", "memory")[0]["value"] == 4_009_000


def test_shared_code_charges_each_sample_once(store):
    rows = by(ask(store, "shared-code", "--where", "service=web"), "code")
    assert {code: (row["samples"], round(1000 * row["total"])) for code, row in rows.items()} == {
        "allocation": (100, 150),
        "kernel": (50, 50),
        "rpc": (30, 300),
        "serialization": (70, 70),
        "hashing": (40, 40),
        "compression": (60, 80),
        "memmove": (20, 20),
        "unnamed": (20, 20),
        "other": (610, 610),
    }
    first = ask(store, "shared_code")[0]
    assert (first["code"], first["largest"], first["services"]) == ("allocation", "db", 2)
    assert first["share"] == approx(5 / 15)
    rows = by(ask(store, "shared-code", "--by", "host"), "code", "host")
    assert (rows["allocation", "a"]["samples"], rows["allocation", "b"]["samples"]) == (100, 80)


def test_locks_and_memory_go_to_the_code_that_asked(store):
    def sites(name):
        return [(row["function"], row["value"], row["samples"]) for row in ask(store, name)]

    assert sites("locks") == [("Commit", 150 * 10**6, 30), ("Log", 20 * 10**6, 200)]
    assert sites("memory") == [("Grow", 4 * 10**6, 4), ("malloc", 9000, 9)]
    assert "4.00 MB" in store.run("query", "memory")


def test_names_stay_text(store):
    table = store.run("query", "processes")
    assert table.startswith("1,100 samples of cpu\n") and "\x1b" not in table
    rows = list(csv.DictReader(store.run("query", "--format", "csv", "processes").splitlines()))
    assert rows[2]["process"] == "'=cmd|'\\x1b[2J"
    assert by(ask(store, "cpi", "--where", f"service={HOSTILE}"), "service").keys() == {HOSTILE}


@pytest.mark.parametrize(
    "arguments, status, words",
    [
        (["hot"], 2, "one of processes, functions"),
        (["cpi", "--total"], 2, "takes no --total"),
        (["cpi", "--where", "colour=red"], 2, "no dimension"),
        (["locks", "--by", "function"], 2, "can't be by function"),
        (["SELECT 1", "--where", "host=a"], 2, "write WHERE"),
        (["changes"], 1, "no service has samples of two versions"),
        (["functions", "--where", "host=z"], 0, "no samples of cpu match"),
        (["functions", "--campaign", "none"], 0, "it has deep"),
    ],
)
def test_what_cannot_be_answered_says_why(store, arguments, status, words):
    done = store.attempt("query", *arguments)
    assert (done.returncode, words in done.stderr) == (status, True), done.stderr


def test_the_consoles_examples_run(store):
    text = (ROOT / "userspace/fleet/insight/example_sql.cc").read_text()
    examples = re.findall(r'R"\((.*?)\)"', text, re.S)
    assert len(examples) == 7
    assert sum(bool(store.rows(sql)) for sql in examples) == 6  # this store has no counters


def draw(chooser, shares, samples, service="shop"):
    drawn = collections.Counter(chooser.choices(list(shares), list(shares.values()), k=samples))
    return [Stack(service, f"main;{name}", count) for name, count in drawn.items()]


def test_changes_finds_the_regression_and_nothing_else(tmp_path):
    chooser = random.Random(3)
    usual = {f"f{i}": 1 / (i + 5) for i in range(40)}
    worse = usual | {"Slow": sum(usual.values()) / 50}
    # The unnamed function moves in each build, and the builds' names are not in order of time.
    builds = [(b"\x09", usual, 100), (b"\x05", usual, 200), (b"\x01", worse, 300)]
    windows = [
        Window("a", i, draw(chooser, shares | {str(offset): 0.3}, 20_000), build_id=build)
        for i, (build, shares, offset) in enumerate(builds)
    ]
    windows += [Window("b", i, draw(chooser, usual, 50, "tiny"), {"version": f"v{i}"}) for i in (1, 2)]
    store = fill(Store(tmp_path / "store"), windows)

    done = store.attempt("query", "--format=json", "changes", "-n", "all")
    rows = json.loads(done.stdout)
    assert "shop from 05 (20,000 samples of cpu) to 01" in done.stderr and "another: tiny" in done.stderr
    assert [row["function"] for row in rows if row["significant"]] == ["Slow"] and len(rows) == 42
    slow = next(stack.count for stack in windows[2].stacks if stack.frames == "main;Slow")
    assert (rows[0]["old_samples"], rows[0]["new_samples"]) == (0, slow)
    assert rows[0]["change"] == approx(slow / 20_000)
    assert not any(row["significant"] for row in ask(store, "changes", "--old", "09"))
    assert ask(store, "changes", "--total", "--old", "01", "--new", "09")[0]["change"] < 0
    assert "tiny from v1" in store.run("query", "changes", "--where", "service=tiny")
    assert "shop has [09, 05, 01]" in store.attempt("query", "changes", "--new", "7").stderr

    done = store.attempt("query", "locks")
    assert "no dump in the store has recorded the event locks; it has only cpu" in done.stderr
    assert done.stdout == "0 samples of locks\n"


def test_a_few_heavy_samples_are_not_taken_for_a_change(tmp_path):
    """Ten samples from a host that stands for a thousand say no more than ten samples."""
    windows = []
    for minute, heavy in enumerate((4, 6)):
        labels = {"version": str(minute)}
        split = lambda a, b: [Stack("shop", "A", a), Stack("shop", "B", b)]
        windows += [Window("pulled", minute, split(5000, 5000), labels)]
        windows += [Window("picked", minute, split(heavy, 10 - heavy), labels, weight=1000)]
    rows = ask(fill(Store(tmp_path / "store"), windows), "changes")
    assert [(abs(row["change"]), row["significant"]) for row in rows] == [(approx(0.1), False)] * 2


def test_cpi_comes_from_the_best_source_and_is_never_a_false_zero(tmp_path):
    cpu = [Stack("web", "main", 10)]
    cycles = [1000, 1200, 1100, 900, 1300, 1100]
    pair = [Stack("db", "main", 400, "cycles", 3000), Stack("db", "main", 100, "instructions", 4000)]
    windows = [
        Window("a", i, cpu, {"version": "12"[i // 3]}, host_counts=(9000, 1000), service_counts={"web": (count, 1000)})
        for i, count in enumerate(cycles)
    ]
    windows += [
        Window("a", 7, cpu, service_counts={"web": (5000, None)}),
        Window("a", 8, cpu, service_counts={"web": (7000, 1000)}, campaign="deep"),
        Window("vm", 0, cpu, platform="VM", service_counts={"web": ()}),
        Window("arm", 0, cpu, platform="Arm", host_counts=(2000, 1000), weight=3),
        Window("arm", 1, cpu, platform="Arm", host_counts=(4000, 1000)),
        Window("b", 0, pair),
        Window("b", 1, pair[:1]),
    ]
    store = fill(Store(tmp_path / "store"), windows)
    rows = by(ask(store, "cpi"), "service", "platform")
    assert {key: (row["cpi"], row["source"], row["windows"]) for key, row in rows.items()} == {
        ("web", "Zen"): (1.1, "counters", 6),
        ("web", "VM"): (None, None, 0),
        ("web", "Arm"): (None, None, 0),
        ("[whole host]", "Arm"): (2.5, "counters", 2),
        ("db", "Zen"): (3, "samples", 1),
    }
    web, ratios = rows["web", "Zen"], [count / 1000 for count in cycles]
    assert web["error"] == approx(2.571 * statistics.stdev(ratios) / math.sqrt(6), rel=0.01)
    assert web["variation"] == approx(statistics.pstdev(ratios) / 1.1)
    assert (web["samples"], web["cpu_seconds"]) == (70, 7)
    assert rows["db", "Zen"]["error"] == approx(3 * 1.96 * math.sqrt(1 / 400 + 1 / 100))

    def known(*arguments):
        return [row["cpi"] for row in ask(store, "cpi", *arguments) if row["cpi"] is not None]

    assert known("--campaign", "deep") == [7]
    assert known("--where", "version=1", "--from", "2026-06-01T00:01:00Z") == [1.15]
    assert known("--where", "label:version!=1,2", "--where", "host!=b") == [2.5]
    assert known("--where", "stack=main") == [3]
    steady = json.loads(store.run("stability", "cpi", "--format=json"))["cpi"]
    assert len(steady) == 3 and web in steady
