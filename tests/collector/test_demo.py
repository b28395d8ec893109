"""scripts/fleet-demo: real daemons and services, from end to end."""

import collections
import json
import subprocess

import pytest

from collector.harness import sql
from end_to_end.machine import BUILD, require_bpf
from reading.dump import read_samples


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    require_bpf()
    folder = tmp_path_factory.mktemp("demo")
    command = [BUILD.parent / "scripts/fleet-demo", "--dir", folder, "--no-serve"]
    subprocess.run([*command, "--seconds", "6", "--hz", "1999"], check=True, timeout=180)
    return folder


def test_sql_has_exactly_what_the_spools_hold(demo):
    spooled = collections.defaultdict(lambda: (0, 0))
    for path in demo.glob("*/state/spool/*.wprof"):
        for sample in read_samples(path.read_bytes()):
            count, value = spooled[key := (path.parts[-4], sample.thread.process_name)]
            spooled[key] = count + 1, value + sample.weight
    query = "SELECT host, process, sum(count), sum(value) FROM samples GROUP BY ALL"
    rows = sql(demo / "store", query)
    assert {row[:2]: row[2:] for row in rows} == spooled and len(spooled) >= 5


def test_core_seconds_agree_with_the_services_own_accounts(demo):
    accounts = json.loads((demo / "accounts.json").read_text())
    own = {(each["host"], each["service"]): each["cpu_seconds"] for each in accounts}
    query = """SELECT host, process, sum(value) / 1e9 FROM samples
        WHERE process IN ('checkout', 'search', 'thumbnails') GROUP BY ALL"""
    profiled = {row[:2]: row[2] for row in sql(demo / "store", query)}
    assert sum(profiled.values()) == pytest.approx(sum(own.values()), rel=0.03)
    assert profiled == pytest.approx(own, rel=0.1)


def test_the_regression_is_named_from_the_debug_files(demo):
    query = """SELECT version, sum(value * list_contains(stack, 'ApplyCoupons')::INT) / sum(value)
        FROM samples WHERE process = 'checkout' GROUP BY ALL"""
    shares = dict(sql(demo / "store", query))
    assert shares["1.4"] < 0.05 and shares["1.5"] > 0.15
    assert b"ApplyCoupons" not in (demo / "web2/checkout").read_bytes()
