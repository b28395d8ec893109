"""Hosts that are dead, slow or lying cost bounded time and memory, and hold up no other."""

import asyncio
import json
import socket
import subprocess

from collector.dumps import compress, make_dump
from collector.simulated_hosts import SimulatedHost, respond
from daemon.harness import wait_for
from reading.dump import SIGNATURE


async def silent(path, writer):
    await asyncio.sleep(60)


async def dripping(path, writer):
    respond(writer, 200, b"", length=10**6)
    while True:
        writer.write(b" ")
        await writer.drain()
        await asyncio.sleep(0.05)


async def endless(path, writer):
    if path == "/v1/dumps":
        return False
    respond(writer, 200, b"", length=10**12)
    while True:
        writer.write(bytes(1 << 16))
        await writer.drain()
        await asyncio.sleep(0)  # drain never waits once the peer is gone


def answering(body, status=200, length=-1, only="/v1/dumps"):
    async def fault(path, writer):
        return path.startswith(only) and respond(writer, status, body, length)

    return fault


def make_expired_certificate(keys):
    (keys / "index").touch()
    (keys / "ca.cnf").write_text(
        "[ca]\ndefault_ca=ours\n[ours]\ndatabase=index\nnew_certs_dir=.\nrand_serial=yes\n"
        "default_md=sha256\npolicy=any\ncopy_extensions=copy\n[any]\ncommonName=supplied\n"
    )
    for command in (
        "cp host.key expired.key",
        "openssl req -new -key expired.key -subj /CN=old -out csr "
        "-addext subjectAltName=IP:127.0.0.1",
        "openssl ca -batch -config ca.cnf -cert ca.pem -keyfile ca.key -in csr -out expired.pem "
        "-notext -startdate 20200101000000Z -enddate 20200102000000Z",
    ):
        subprocess.run(command.split(), cwd=keys, check=True, capture_output=True)


def test_each_is_named_with_its_fault_and_the_rest_are_collected(fleet, collector, keys):
    make_expired_certificate(keys)
    looping = SimulatedHost().listing({"limit": "1"}) | {"more": True}
    bomb = SIGNATURE + b"\1\0\0\0" + compress(b"\x1a\xe8\x07".ljust(1003, b"x") * 4000) * 2000
    cases = {
        "silent": (silent, "did not finish its answer"),
        "dripping": (dripping, "did not finish its answer"),
        "endless": (endless, "it sent more than"),
        "cut": (answering(b"half", length=100, only="/v1/dumps/"), "cut short"),
        "html": (answering(b"<html>" * 100), "not a wideprofd's"),
        "nested": (answering(b"[" * 60_000), "not a wideprofd's"),
        "looping": (answering(json.dumps(looping).encode()), "it has more, but lists none"),
        "rude": (answering(b"\x1b[2J\xff go away\n", 503), "go away"),
        "garbage": (answering(b"not a dump", only="/v1/dumps/"), "not a dump"),
        "bomb": (answering(bomb, only="/v1/dumps/"), "expands to more than"),
    }
    hosts = {name: fleet.start(SimulatedHost(fault=fault)) for name, (fault, _) in cases.items()}
    hosts["expired"] = fleet.start(SimulatedHost(), "expired")
    hosts["unvouched"] = fleet.start(SimulatedHost(), "stranger")
    hosts["good"] = fleet.start(SimulatedHost())
    for host in hosts.values():
        host.add(make_dump("app"))
    errors = {name: error for name, (_, error) in cases.items()}
    errors |= {"expired": "certificate has expired", "unvouched": "certificate", "dead": "connect"}
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        collector.list_hosts(**hosts, dead=f"127.0.0.1:{closed.getsockname()[1]}")
        collector.configure(timeout="2s", max_dump_size="1MiB")
        said = collector.once(status=1)
    assert f"hosts that failed: {len(errors)} of {len(errors) + 1}" in said and "\x1b" not in said
    rows = collector.rows()
    for name, error in errors.items():
        assert error in rows[name]["last_error"], rows[name]
    assert collector.samples() == {("good", "app"): 3}
    assert len(list((collector.store / "raw/rejected").glob("*.reason"))) == 1

    for name in "silent", "dripping", "endless", "cut":
        hosts[name].fault = None
    collector.list_hosts(**{name: hosts[name] for name in ("silent", "dripping", "endless", "cut")})
    collector.once()
    assert len(collector.samples()) == 5


def test_many_that_flood_share_one_budget(fleet, collector):
    async def hoarding(path, writer):
        if path == "/v1/dumps":
            return False
        respond(writer, 200, b"", length=10**9)
        for _ in range(15):
            writer.write(bytes(1 << 20))
            await writer.drain()
        await asyncio.sleep(60)

    hosts = {f"h{i}": fleet.start(SimulatedHost(fault=hoarding)) for i in range(48)}
    good = fleet.start(SimulatedHost())
    for host in hosts.values():
        host.add(make_dump("app"))
    collector.list_hosts(**hosts, good=good)
    collector.configure(interval="500ms", max_backoff="1m")
    collector.start()
    collector.wait_until('failures_total{road="pull"}', 25)
    good.add(make_dump("app"))
    collector.wait_until('dumps_total{road="pull"}', 1)
    assert "no room for a large dump" in collector.log
    assert collector.peak_bytes() < 600e6  # they offer 755 MB


def test_a_failing_host_is_asked_less_and_less(fleet, collector):
    bad = fleet.start(SimulatedHost(fault=answering(b"no", 503)))
    good = fleet.start(SimulatedHost())
    collector.list_hosts(bad=bad, good=good)
    collector.configure(max_backoff="1s")
    collector.start()
    wait_for(lambda: bad.asked["dumps"] >= 6, "six tries")
    assert good.asked["dumps"] >= 9
    bad.add(make_dump("app"))
    bad.fault = None
    collector.wait_until('dumps_total{road="pull"}', 1)
    wait_for(lambda: "bad: it answers again" in collector.log, "the recovery")
