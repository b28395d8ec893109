"""Daemons that push: who may, what arrives, and a collector that does not read."""

import contextlib
import hashlib
import http.client
import re
import socket
import ssl
import time
from pathlib import Path

from collector.dumps import make_dump
from collector.simulated_hosts import SimulatedHost
from daemon.harness import ALICE, wait_for
from end_to_end.machine import WORKLOADS

SENT, DROPPED = 'push_windows_total{fate="sent"}', 'push_windows_total{fate="dropped"}'


def pushing(keys, url, continuous="", push=""):
    return f"""
        [continuous]
        window = "200ms"
        frequency_hz = 99
        {continuous}
        [push]
        url = "{url}"
        ca = "{keys}/ca.pem"
        certificate = "{keys}/web1.pem"
        key = "{keys}/web1.key"
        {push}
    """


def post(collector, path, body, certificate=None, token=None):
    context = ssl.create_default_context(cafile=collector.keys / "ca.pem")
    if certificate:
        context.load_cert_chain(*(collector.keys / f"{certificate}.{e}" for e in ("pem", "key")))
    connection = http.client.HTTPSConnection(collector.push_url[8:], context=context)
    with contextlib.closing(connection):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        connection.request("POST", path, body, headers)
        response = connection.getresponse()
        return response.status, response.read().decode()


def dump_path(host, sequence):
    start_ms = int(host.windows[sequence][0]) * 1000
    query = f"host_id={host.host_id}&start_ms={start_ms}&now={int(time.time())}"
    return f"/v1/push/dumps/{host.epoch}-{sequence}?{query}"


def test_a_host_speaks_only_for_itself(fleet, collector, keys):
    one, two = fleet.start(SimulatedHost()), SimulatedHost()
    for host in one, two:
        host.add(make_dump("app"), start=int(time.time()))
    token = (keys / "web2.token").read_text().strip()
    collector.list_hosts(web1=(one, "zone=north"))
    collector.configure(collector.receiving(), max_dump_size="4KiB")
    collector.start()
    collector.wait_until('dumps_total{road="pull"}', 1)

    dump = two.windows[1][1]
    for proof in {}, {"token": "x" * 64}, {"certificate": "stranger"}:
        assert post(collector, dump_path(two, 1), dump, **proof)[0] == 401
    assert post(collector, dump_path(one, 1), dump, token=token)[0] == 403
    assert post(collector, "/v1/push/dumps/../x", dump, token=token)[0] == 400
    assert post(collector, dump_path(two, 1), bytes(2 << 20), token=token)[0] == 413
    for _ in range(2):
        assert post(collector, dump_path(two, 1), dump, token=token) == (200, "")
    assert post(collector, dump_path(two, 1), dump, certificate="web1")[0] == 403
    # The window that was pulled, by the other road; and one more.
    assert post(collector, dump_path(one, 1), one.windows[1][1], certificate="web1")[0] == 200
    one.add(make_dump("more"), start=int(time.time()))
    assert post(collector, dump_path(one, 2), one.windows[2][1], certificate="web1")[0] == 200
    collector.stop()
    query = "SELECT host, labels['zone'], sum(count) FROM samples GROUP BY ALL ORDER BY 1"
    assert collector.sql(query, ingest=True) == [("web1", "north", 6), ("web2", None, 3)]


def test_a_binary_is_taken_only_if_it_was_asked_for_and_matches(collector, keys):
    program = (WORKLOADS / "chain").read_bytes()
    sha256 = hashlib.sha256(program).hexdigest()
    path = f"/v1/push/binaries/{sha256}"
    one, two = SimulatedHost(), SimulatedHost()
    first, second = {"certificate": "web1"}, {"token": (keys / "web2.token").read_text().strip()}
    collector.configure(collector.receiving())
    collector.start()

    def is_asked(host, proof):
        host.add(dump := make_dump("app", binary=program))
        answer = post(collector, dump_path(host, len(host.windows)), dump, **proof)
        return answer == (200, f"{sha256}\n")

    assert post(collector, path, program, **first)[0] == 404
    assert is_asked(one, first) and not is_asked(two, second)
    assert post(collector, path, program, **second)[0] == 404
    assert "does not have that hash" in post(collector, path, program[::-1], **first)[1]
    wait_for(lambda: is_asked(two, second), "asking another host")
    assert post(collector, path, program, **second)[0] == 200
    assert not is_asked(one, first) and not is_asked(two, second)


def test_a_daemon_pushes_its_windows_and_binaries_across_restarts(host, collector, keys):
    collector.configure(collector.receiving(), max_binary_size="1MiB")
    collector.start()
    url = collector.push_url.replace("127.0.0.1", "localhost")
    config = pushing(keys, url)
    host.start(config)
    host.spawn(ALICE, "twin_a", 60_000)
    collector.wait_until('dumps_total{road="push"}', 5)
    host.daemon.kill()
    host.daemon.wait()
    host.start(config)
    collector.wait_until('dumps_total{road="push"}', 8)
    host.reload(pushing(keys, url, "enabled = false"))

    def has_all():
        time.sleep(0.3)
        return collector.metric('dumps_total{road="push"}') == len(host.listing()["dumps"])

    wait_for(has_all, "the last window")
    assert collector.metric("duplicate_dumps_total") <= 1
    named = "SELECT DISTINCT host FROM samples WHERE process = 'twin_a' AND function = 'SpinA'"
    wait_for(lambda: collector.sql(named) == [("web1",)], "names from the pushed binary")


def test_a_collector_that_accepts_and_never_reads_and_then_recovers(host, collector, keys):
    def resident_kb():
        status = Path(f"/proc/{host.daemon.pid}/status").read_text()
        return int(re.search(r"VmRSS:\s+(\d+)", status)[1])

    def sender_status():
        for pid in host.pids():
            with contextlib.suppress(OSError):
                status = Path(f"/proc/{pid}/status").read_text()
                if "wideprof-push" in status and "Seccomp:\t2" in status:
                    return status

    with socket.create_server(("127.0.0.1", 0)) as deaf:
        port = deaf.getsockname()[1]
        url = f"https://127.0.0.1:{port}"
        host.start(pushing(keys, url, 'retention = "1s"', 'timeout = "500ms"\nbinaries = false'))
        status = wait_for(sender_status, "a push")
        assert "Uid:\t65534" in status and "CapEff:\t0000000000000000" in status
        wait_for(lambda: host.metrics()[DROPPED] >= 1, "a drop")
        core_libraries = Path(f"/proc/{host.daemon.pid}/maps").read_text()
        assert not re.search("libcurl|libssl|libmicrohttpd|libgnutls", core_libraries)
        before_kb = resident_kb()
        wait_for(lambda: host.metrics()[DROPPED] >= 8, "more drops")
        metrics = host.metrics()
        assert metrics[SENT] == 0 and metrics["push_failures_total"] >= 2
        assert metrics["healthy"] == 1
        assert metrics["push_backlog_windows"] <= 12 and resident_kb() < before_kb + 8000
    collector.configure(collector.receiving(port))
    collector.start()
    collector.wait_until('dumps_total{road="push"}', 3)
    host.reload(pushing(keys, url, "enabled = false", 'timeout = "10s"\nbinaries = false'))

    def is_accounted_for():
        metrics = host.metrics()
        return metrics[SENT] + metrics[DROPPED] == metrics['spool_windows_total{fate="written"}']

    wait_for(is_accounted_for, "every window being sent or dropped")
    assert "can't push, and will keep trying" in host.log and "pushing works again" in host.log
