"""Each figure is worked out again here, from the lists that the dumps were written from."""

import collections
import json
import math
import random

import pytest
from fleet.stores import Store
from fleet.written import Stack, Window, fill
from pytest import approx

SHARES = {f"f{i}": 1 / (i + 2) for i in range(30)}
TOP = 10


def make_windows():
    chooser = random.Random(2)
    windows = []
    for day, host in [(day, host) for day in range(3) for host in "abcdefgh"]:
        shares = SHARES | ({"f3": 0.5} if host == "e" else {})
        drawn = collections.Counter(chooser.choices(list(shares), list(shares.values()), k=3000))
        stacks = [Stack("web", f"main;{name}", count) for name, count in drawn.items()]
        stacks += [Stack("log", "main;Ship", 1000)] * (host == "a")
        busy = sum(stack.count for stack in stacks) / 100 * (2 if host == "c" else 1)
        labels = {"version": "new" if day == 2 else "old"}
        windows.append(Window(host, day * 1440, stacks, labels, busy_seconds=busy))
    return windows + [Window("b", 1, [Stack("cron", "Job", 5)], target="pid 7", busy_seconds=99)]


WINDOWS = make_windows()


def profile(wanted=lambda window, stack: True, key=lambda stack: stack.frames):
    counts = collections.Counter()
    for window in WINDOWS:
        for stack in window.stacks:
            counts[key(stack)] += stack.count * wanted(window, stack)
    return collections.Counter({name: count / counts.total() for name, count in (+counts).items()})


def entropy(shares):
    return -sum(share * math.log2(share) for share in shares.values())


def distance(x, y, top_of=None):
    return sum(abs(x[name] - y[name]) for name, _ in (top_of or x).most_common(TOP))


def of_day(day):
    return lambda window, _: window.minute // 1440 == day


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return fill(Store(tmp_path_factory.mktemp("stability") / "store"), WINDOWS)


@pytest.fixture(scope="module")
def report(store):
    return json.loads(store.run("stability", "--format=json", "--top", TOP, "--error", "0.5%"))


def test_entropy_of_each_period(report):
    assert [row["time"] for row in report["entropy"]] == [f"2026-06-0{day} 00:00:00" for day in "123"]
    for day, row in enumerate(report["entropy"]):
        own = profile(of_day(day))
        rest = profile(lambda window, stack: not of_day(day)(window, stack))
        assert row["function_bits"] == approx(entropy(own))
        assert row["service_bits"] == approx(entropy(profile(of_day(day), lambda s: s.service)))
        assert row["distance"] == approx(distance(rest, own, profile()))


def test_days_and_versions_differ_by_chance_alone(report):
    days = [profile(of_day(day)) for day in range(3)]
    assert [row["distance"] for row in report["days"]] == approx(list(map(distance, days, days[1:])))
    old, new = (
        profile(lambda window, stack: stack.service == "web" and window.labels["version"] == version)
        for version in ("old", "new")
    )
    (web,) = (row for row in report["versions"] if row["service"] == "web")
    assert [web[key] for key in ("old", "new", "old_samples")] == ["old", "new", 48_000]
    assert web["distance"] == approx(distance(old, new))
    assert all(0.4 < row["distance"] / row["by_chance"] < 2 for row in [web, *report["days"]])


def test_the_odd_host_comes_first(report):
    odd, *usual = report["hosts"]
    web = profile(lambda _, stack: stack.service == "web")
    own, rest = (
        profile(lambda window, stack: stack.service == "web" and (window.host == "e") == is_own)
        for is_own in (True, False)
    )
    assert (odd["host"], odd["distance"]) == ("e", approx(distance(rest, own, web)))
    assert odd["distance"] > 4 * odd["by_chance"]
    assert len(usual) == 7 and all(row["distance"] < 2.5 * row["by_chance"] for row in usual)


def test_the_law_has_the_constant_of_the_normal_approximation(report):
    c = sum(math.sqrt(2 / math.pi * p * (1 - p)) for _, p in profile().most_common(TOP))
    last = report["law"][-1]
    assert (last["samples"], last["c"]) == (75_005, approx(c, rel=0.03))
    assert last["exponent"] == approx(-0.5, abs=0.02)
    assert last["samples_needed"] == approx((last["c"] / 0.005) ** 2, abs=2)


def test_accounting_finds_the_host_that_misses_half(report):
    first, *rest = report["accounting"]
    assert [first[key] for key in ("host", "profiled_seconds", "accounted_seconds")] == ["c", 90, 180]
    assert [row["ratio"] for row in rest] == [1] * 7
    assert report["cpi"] == []


def test_formats_and_wrong_requests(store):
    table = store.run("stability", "--where", "host=a", "--to", "2026-06-01T12:00:00Z")
    for words in ("all 4,000 samples", "no two days", "no service has two hosts", "(100.0%)"):
        assert words in table
    assert store.run("stability", "days", "--format=csv").startswith("old,new,old_samples,")
    for arguments, status, words in [
        (["--format=csv"], 2, "name one of"),
        (["weeks"], 2, "There are entropy"),
        (["--error", "nan"], 2, "--error takes"),
        (["-e", "locks"], 1, "has recorded the event locks"),
    ]:
        done = store.attempt("stability", *arguments)
        assert (done.returncode, words in done.stderr) == (status, True), done.stderr
