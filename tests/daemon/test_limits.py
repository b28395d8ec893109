"""Limits, the governor, sharing, and clients that misbehave."""

import re
import signal
import time

import pytest

from benchmarks import footprint
from daemon.harness import ALICE, BOB, CAROL, Dump, wait_for
from end_to_end.recording import TWIN_A


def refusal(host, *flags, uid=ALICE):
    message = host.run(uid, "wideprof", "record", "-o", "refused", *flags, status=4).stderr
    assert message.count("\n") == 1 and not (host.folder / "refused").exists()
    return message


def test_each_limit_is_refused_by_name(host):
    host.start('[limits]\nmax_duration = "10s"\nseconds_per_hour_per_user = 22\n')
    assert "max_frequency_hz" in refusal(host, "-F", 200, "-d", "1s")
    assert "max_duration" in refusal(host, "-d", "11s")
    assert "min_software_period" in refusal(host, "-e", "page-faults", "-c", 1, "-d", "1s")
    running = [host.start_recording(ALICE, name, "-d", "10s") for name in "ab"]
    assert re.search(r"max_concurrent_per_user.*[Rr]etry", refusal(host, "-d", "1s"))
    host.record(BOB, "-d", "0.1s")
    for child, name in zip(running, "ab"):
        assert host.stop_recording(child, name).info["whole"]
    host.record(0, "-F", 999, "-d", "0.1s")
    assert host.metrics()['refusals_total{limit="max_frequency_hz"}'] == 1


def test_the_time_budget_outlasts_connections_and_reloads(host):
    config = "[limits]\nseconds_per_hour_per_user = 3\n"
    host.start(config)
    for _ in range(3):
        host.record(ALICE, "-d", "0.1s")
    host.reload(config + "max_frequency_hz = 150\n")
    assert re.search(r"seconds_per_hour_per_user.*[Rr]etry", refusal(host, "-d", "1s"))
    status, headers = host.curl("/v1/profile?duration=1s", "-X", "POST", "-i", uid=ALICE)
    assert status == 429 and 3000 < int(re.search(rb"Retry-After: (\d+)", headers)[1]) <= 3700
    host.record(ALICE, "--last", "1m")


def test_the_limit_ends_the_dump_and_the_command_goes_on(host):
    host.start('[limits]\nmax_duration = "1s"\n')
    host.run(ALICE, "wideprof", "record", "--", "sh", "-c", "twin_a 1500; exit 5", status=5)
    dump = Dump(host.folder / "profile.wprof")
    assert dump.info["whole"] and dump.info["duration_s"] == pytest.approx(1, abs=0.1)


def test_clients_share_one_event_and_each_gets_its_own_rate(host):
    host.start(f"[access]\nmachine_users = [{BOB}, {CAROL}]\n[limits]\ncpu_budget_percent = 50\n")
    rates = {ALICE: 199, BOB: 99, CAROL: 37}
    clients = {
        uid: host.start_recording(uid, f"{hz}", "-F", hz, "-u", ALICE) for uid, hz in rates.items()
    }
    assert host.metrics()["sampling_hertz"] == 199
    host.run(ALICE, "twin_a", 2000)
    for uid, hz in rates.items():
        dump = host.stop_recording(clients[uid], f"{hz}")
        assert dump.count("twin_a", TWIN_A) == pytest.approx(2 * hz, rel=0.15)
        assert dump.cpu_s == pytest.approx(2, rel=0.12)
    assert host.record(ALICE, "--last", "1m").cpu_s == pytest.approx(2, rel=0.2)
    assert host.metrics()["sampling_hertz"] == 19


def test_the_governor_lowers_the_real_rate_and_keeps_the_totals(host):
    host.start("[limits]\nmax_frequency_hz = 9999\ncpu_budget_percent = 0.5\n")
    client = host.start_recording(ALICE, "fast", "-F", 9999)
    host.run(ALICE, "twin_a", 5000)
    before, start = host.metrics(), time.monotonic()
    host.run(ALICE, "twin_a", 2000)
    after, elapsed_s = host.metrics(), time.monotonic() - start
    dump = host.stop_recording(client, "fast")

    def grown(prefix):
        return sum(after[name] - before[name] for name in after if name.startswith(prefix))

    cpus = dump.info["cpus"]
    assert 19 <= grown("firings_total") / elapsed_s / cpus < 1500
    # Its savings let it spend up to twice the budget for some seconds. Unchecked it would be 20 times.
    spent_s = sum(grown(f'own_cpu_seconds_total{{part="{part}"') for part in ("bpf", "interrupts"))
    assert spent_s / elapsed_s / cpus < 0.01
    assert dump.cpu_s == pytest.approx(7, rel=0.06)
    assert "cpu_budget_percent" in client.stderr.read()


def test_a_vanished_clients_sampling_stops(host):
    host.start("[continuous]\nenabled = false\n")
    client = host.start_recording(ALICE, "gone")
    assert host.metrics()["sampling_hertz"] == 99
    client.send_signal(signal.SIGKILL)
    wait_for(lambda: host.metrics()["sampling_hertz"] == 0, "the stop", timeout_s=2)
    firings = [
        {n: v for n, v in host.metrics().items() if "firings" in n} for _ in (0, time.sleep(0.1))
    ]
    assert firings[0] == firings[1] and host.metrics()["live_requests"] == 0


FLOOD = """
import itertools, resource, socket, sys, time
resource.setrlimit(resource.RLIMIT_NOFILE, (2000, 2000))
kinds = [b"", b"GET /v1/hea", b"GET /" + b"a" * 100000, b"\\xff\\0 nonsense\\r\\n\\r\\n",
         b"POST /v1/profile HTTP/1.1\\r\\nHost: x\\r\\n\\r\\n"]
held = []
for number in itertools.count(1):
    client = socket.socket(socket.AF_UNIX)
    client.settimeout(1)
    try:
        client.connect(sys.argv[1])
        client.send(kinds[number % 5])
    except OSError:
        pass
    held = held[-999:] + [client]
    if number % 10 == 4:
        client.close()
    if number == 1000:
        print("flooding", flush=True)
    if number == 20000:
        time.sleep(60)
"""


def test_one_users_flood_leaves_another_served(host):
    host.start("")
    flood = host.spawn(BOB, "/usr/bin/python3", "-c", FLOOD, host.socket)
    assert flood.stdout.readline() == "flooding\n"
    for _ in range(3):
        start = time.monotonic()
        client = host.start_recording(ALICE, "served")
        assert time.monotonic() - start < 1
        assert host.stop_recording(client, "served").info["whole"]
    assert len(host.pids()) < 40
    assert footprint.measure([host.daemon.pid]).now_bytes < 35e6
    assert host.metrics()['refusals_total{limit="connections"}'] > 500
