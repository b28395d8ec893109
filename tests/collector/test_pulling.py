"""Spools into the store: nothing is lost, and nothing counts twice."""

import hashlib
import http.server
import json
import os
import random
import subprocess
import threading
import time

import pytest

from collector.dumps import make_dump
from collector.harness import Collector
from collector.simulated_hosts import SimulatedHost
from daemon.harness import wait_for
from end_to_end.machine import WORKLOADS, require_bpf

PULLED = 'dumps_total{road="pull"}'


def host_with(fleet, *processes, **fields):
    host = fleet.start(SimulatedHost(**fields))
    for process in processes:
        host.add(make_dump(process))
    return host


def test_each_window_is_fetched_once_and_gaps_are_counted(fleet, collector):
    a, b = host_with(fleet, "one", "two"), host_with(fleet, "three")
    collector.list_hosts(a=(a, "service=shop"), b=b)
    collector.once()
    for process in "dropped", "four":
        a.add(make_dump(process))
    del a.windows[3]
    assert "new dumps: 1 " in collector.once()
    assert (a.asked["dumps/"], b.asked["dumps/"]) == (3, 1)
    row = collector.rows()["a"]
    assert (row["host_id"], row["labels"]) == (a.host_id, {"service": "shop"})
    assert (row["dumps"], row["missed_windows"], row["gaps"]) == (3, 1, [{"first": 3, "last": 3}])

    (collector.store / "hosts.json").unlink()
    assert "new dumps: 0 " in collector.once()
    query = "SELECT host, service, sum(count) FROM samples GROUP BY ALL ORDER BY 1"
    assert collector.sql(query) == [("a", "shop", 9), ("b", "three", 3)]


def test_hosts_are_told_apart_by_their_ids(fleet, collector):
    first, namesake = host_with(fleet, "first"), host_with(fleet, "namesake")
    reimaged, moving = host_with(fleet, "before"), host_with(fleet, "moving")
    lines = [f"{first.address} host=twin", f"{namesake.address} host=twin"]
    lines.append(f"{reimaged.address} host=re")
    collector.inventory.write_text("\n".join([*lines, f"{moving.address} host=mover"]))
    collector.once()

    vars(reimaged).update(vars(SimulatedHost(port=reimaged.port)))
    reimaged.add(make_dump("after"))
    moved = f"localhost:{moving.port} host=mover"
    collector.inventory.write_text("\n".join([*lines, moved, f"localhost:{first.port} host=alias"]))
    assert "alias: its host ID is that of twin" in collector.once(status=1)
    assert moving.asked["dumps/"] == 1
    assert collector.samples() == {
        ("twin", "first"): 3,
        ("twin", "namesake"): 3,
        ("re", "before"): 3,
        ("re", "after"): 3,
        ("mover", "moving"): 3,
    }


def test_a_skewed_clock_is_set_right(fleet, collector):
    skews = {"behind": -400 * 86400, "right": 0, "ahead": 7200}
    hosts = {name: fleet.start(SimulatedHost(skew_s=skew)) for name, skew in skews.items()}
    for name, host in hosts.items():
        host.add(make_dump(name, start=time.time() + host.skew_s))
    collector.list_hosts(**hosts)
    collector.once()
    noted = {name: row["clock_skew_s"] for name, row in collector.rows().items()}
    assert noted == pytest.approx(skews, abs=20)
    times = dict(collector.sql("SELECT host, epoch(min(time)) FROM samples GROUP BY ALL"))
    assert times == pytest.approx(dict.fromkeys(skews, time.time()), abs=150)


def test_every_backlog_arrives_at_once(fleet, collector):
    hosts = {f"h{i}": host_with(fleet, *["app"] * (8 if i else 105)) for i in range(40)}
    collector.list_hosts(**hosts)
    collector.configure(max_pulls=8)
    collector.once()
    assert collector.samples() == {(name, "app"): 3 * len(h.windows) for name, h in hosts.items()}


def test_a_binary_is_fetched_once_and_must_match_its_hash(fleet, collector):
    program = (WORKLOADS / "chain").read_bytes()
    sha256 = hashlib.sha256(program).hexdigest()
    liar = fleet.start(SimulatedHost(binaries={sha256: program[:-1] + b"!"}))
    honest = {f"h{i}": fleet.start(SimulatedHost(binaries={sha256: program})) for i in range(6)}
    for host in liar, *honest.values():
        host.add(make_dump("app", binary=program))
    collector.list_hosts(liar=liar)
    assert "its content does not have that hash" in collector.once()
    collector.list_hosts(**honest)
    assert "new binaries: 1" in collector.once()
    honest["h0"].add(make_dump("app", binary=program))
    collector.once()
    assert sum(host.asked["binaries/"] for host in honest.values()) == 1
    kept = [path.read_bytes() for path in collector.store.glob("symbols/**/*") if path.is_file()]
    assert program in kept and liar.binaries[sha256] not in kept
    assert not list((collector.store / "incoming").iterdir())


def test_the_inventory_is_read_again_and_a_bad_one_changes_nothing(fleet, collector):
    a, b = host_with(fleet, "one"), host_with(fleet, "two")
    collector.inventory.write_text(f"{a.address}\n{b.address} oops\n")
    assert 'hosts: line 2: "oops" is not a label' in collector.once(status=2)
    collector.list_hosts(a=a)
    collector.configure('[inventory]\ninterval = "100ms"')
    collector.start()
    assert "another collector is filling" in collector.once(status=1)
    collector.inventory.write_text("")
    collector.wait_until("inventory_failures_total", 1)
    a.add(make_dump("meanwhile"))
    collector.wait_until(PULLED, 2)
    collector.list_hosts(b=b)
    collector.wait_until(PULLED, 3)
    expected = {("a", "one"): 3, ("a", "meanwhile"): 3, ("b", "two"): 3}
    wait_for(lambda: collector.samples() == expected, "ingest")
    collector.stop()
    assert [collector.rows()[name]["listed"] for name in "ab"] == [False, True]


def test_hosts_come_from_a_service(fleet, collector):
    host = host_with(fleet, "app")
    groups = [{"targets": ["127.0.0.1:9100"], "labels": {"zone": "north", "__meta_x": "y"}}]

    class Service(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(groups).encode())

    with http.server.HTTPServer(("127.0.0.1", 0), Service) as service:
        threading.Thread(target=service.handle_request, daemon=True).start()
        url = f"http://127.0.0.1:{service.server_port}/sd"
        collector.configure(f'[inventory]\nurl = "{url}"\nport = {host.port}')
        collector.once()
    assert collector.rows()[host.address]["labels"] == {"zone": "north"}
    assert collector.samples() == {(host.address, "app"): 3}


def test_kills_lose_nothing_and_count_nothing_twice(fleet, collector):
    chance = random.Random(6)
    hosts = {f"h{i}": fleet.start(SimulatedHost()) for i in range(4)}
    collector.list_hosts(**hosts)
    expected = {}
    for kill in range(100 if os.environ.get("WIDEPROF_SOAK") else 8):
        for name, host in hosts.items():
            for window in range(3):
                expected[name, f"w{kill}.{window}"] = samples = chance.randint(1, 20)
                host.add(make_dump(f"w{kill}.{window}", samples))
        collector.start()
        # Fetching takes the first few hundredths of a second, and ingest the next few tenths.
        time.sleep(0.6 * chance.random() ** 3)
        collector.kill()
    collector.once()
    assert collector.samples() == expected
    assert {row["missed_windows"] for row in collector.rows().values()} == {0}


def test_a_full_disk_only_delays(fleet, keys, tmp_path):
    require_bpf()  # for root, which may mount
    collector = Collector(tmp_path, keys)
    host = host_with(fleet, "before")
    collector.list_hosts(a=host)
    collector.store.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", collector.store], check=True)
    try:
        collector.start()
        collector.wait_until(PULLED, 1)
        with (collector.store / "ballast").open("wb", buffering=0) as ballast:

            def is_refusing():
                with pytest.raises(OSError):
                    while True:
                        ballast.write(bytes(4096))
                host.add(make_dump("meanwhile"))
                return host.asked["dumps/"] > collector.metric(PULLED) + 2

            wait_for(is_refusing, "a dump that does not fit")
        assert "No space left on device" in collector.log
        assert collector.metric('hosts{state="failing"}') == 0
        (collector.store / "ballast").unlink()
        collector.wait_until(PULLED, len(host.windows))
        expected = {("a", "before"): 3, ("a", "meanwhile"): 3 * len(host.windows) - 3}
        wait_for(lambda: collector.samples() == expected, "ingest")
    finally:
        collector.kill()
        subprocess.run(["umount", "--lazy", collector.store], check=True)
