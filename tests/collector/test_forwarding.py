"""What the collector sends on, as mock receivers decode it."""

import hashlib

from collector.dumps import SAMPLE_NS, make_dump
from collector.simulated_hosts import SimulatedHost
from collector.test_rounds import busy_host, rounds
from daemon.harness import wait_for
from end_to_end.machine import WORKLOADS
from exports.test_push import otlp_total, receiver  # noqa: F401


def test_a_receiver_gets_names_and_labels_once_it_is_back(fleet, collector, receiver):
    program = (WORKLOADS / "chain").read_bytes()
    host = fleet.start(SimulatedHost(binaries={hashlib.sha256(program).hexdigest(): program}))
    host.add(make_dump("app", 600, binary=program))
    receiver.answers = [(503, {}, b"")]
    collector.list_hosts(web1=(host, "service=shop"))
    forward = f'[[forward]]\nformat = "pyroscope"\nurl = "{receiver.url}"'
    collector.configure(forward, max_backoff="1m")
    collector.start()
    [request] = wait_for(lambda: receiver.accepted, "forwarding")
    assert request.query["name"].startswith("shop") and "web1" in request.query["name"]
    assert b"main" in request.body and b"main" not in host.windows[1][1]
    collector.wait_until('forwarded_samples_total{receiver="1"}', 600)


def test_a_rounds_weight_goes_with_it(fleet, collector, receiver):
    collector.list_hosts(a=busy_host(fleet), b=busy_host(fleet))
    forward = f'[[forward]]\nformat = "otlp"\nurl = "{receiver.url}"\n'
    collector.configure(forward + rounds(0.5, "1m", ("cpu", 99)), pull=False)
    collector.once()
    assert otlp_total(receiver.accepted) == 2 * 60 * 100 * SAMPLE_NS
