"""Rounds, campaigns and the breaker, through the real collector."""

import datetime
import time

from pytest import approx

from collector.dumps import SAMPLE_NS, make_dump
from collector.simulated_hosts import SimulatedHost, respond
from daemon.harness import ALICE, wait_for
from daemon.test_remote import free_port


def busy_host(fleet, **fields):
    """One core is always at work."""

    def profile(query):
        text = query["duration"]
        seconds = float(text.rstrip("ms")) / (1000 if text.endswith("ms") else 1)
        host.queries.append(query)
        samples = round(seconds * 1e9 / SAMPLE_NS)
        return make_dump("app", samples, event=query["events"], seconds=seconds)

    host = fleet.start(SimulatedHost(profile=profile, **fields))
    host.queries = []
    return host


def rounds(share, interval, *events):
    text = f'[rounds]\nshare = {share}\ninterval = "{interval}"\nduration = "200ms"\n'
    for name, hertz in events:
        text += f'[[rounds.event]]\nname = "{name}"\nfrequency_hz = {hertz}\n'
    return text


def avoid_the_end_of_a_round(seconds):
    if (left := seconds - time.time() % seconds) < 20:
        time.sleep(left)


def test_a_share_of_the_hosts_stands_for_all_of_them(fleet, collector):
    hosts = {f"h{i}": busy_host(fleet) for i in range(20)}
    collector.list_hosts(**hosts)
    collector.configure(rounds(0.25, "24h", ("cpu", 49), ("cycles", 7)), pull=False)
    avoid_the_end_of_a_round(86400)
    for _ in range(2):  # the second time, the round has been taken
        collector.once()
    asked = [[(q["events"], q["frequency"]) for q in host.queries] for host in hosts.values()]
    assert sorted(asked) == [[]] * 15 + [[("cpu", "49"), ("cycles", "7")]] * 5
    totals = "SELECT event, sum(value) / 1e9 FROM samples GROUP BY ALL"
    assert dict(collector.sql(totals)) == approx({"cpu": 20 * 86400, "cycles": 20 * 86400})

    # The spools hold the same time, so pulling them now must not add to it.
    for host in hosts.values():
        host.add(make_dump("app"))
    hosts["h0"].add(make_dump("earlier"), start=time.time() - 86400)
    collector.configure()
    assert "new dumps: 1 " in collector.once()


def test_a_round_leaves_out_what_a_pulled_spool_holds(fleet, collector):
    spooling, plain = busy_host(fleet), busy_host(fleet, events=[])
    collector.list_hosts(spooling=spooling, plain=plain)
    collector.configure(rounds(1, "1h", ("cpu", 99), ("cycles", 99)))
    collector.once()
    assert [query["events"] for query in spooling.queries] == ["cycles"]
    assert [query["events"] for query in plain.queries] == ["cpu", "cycles"]


def test_the_breaker_stops_profiles_but_not_pulls_until_probes_succeed(fleet, collector):
    async def refusing(path, writer):
        return path == "/v1/profile" and respond(writer, 500, b"can't sample")

    hosts = [busy_host(fleet, fault=refusing) for _ in range(8)]
    collector.list_hosts(**{f"h{i}": host for i, host in enumerate(hosts)})
    breaker = '[breaker]\nwindow = 4\nprobe_interval = "400ms"\nprobes = 2\n'
    collector.configure(rounds(1, "1s", ("cycles", 99)) + breaker)
    collector.start()
    collector.wait_until("breaker_open", 1)
    time.sleep(0.2)
    before, start = sum(host.asked["profile"] for host in hosts), time.monotonic()
    hosts[0].add(make_dump("spooled"))
    collector.wait_until('dumps_total{road="pull"}', 1)
    time.sleep(1)
    probes = sum(host.asked["profile"] for host in hosts) - before
    assert probes <= 2 + (time.monotonic() - start) / 0.4 and collector.metric("breaker_open") == 1
    for host in hosts:
        host.fault = None
    collector.wait_until('dumps_total{road="round"}', 2)
    assert collector.metric("breaker_open") == 0


def test_a_real_daemon_serves_a_round_and_a_campaign_beside_its_spool(host, collector, keys):
    port = free_port()
    host.start(f"""
        [continuous]
        window = "300ms"
        [remote]
        listen = "127.0.0.1:{port}"
        certificate = "{keys}/host.pem"
        key = "{keys}/host.key"
        [[remote.client]]
        token_file = "{keys}/token"
        rights = ["read", "profile"]
    """)
    host.spawn(ALICE, "twin_a", 60_000)
    wait_for(lambda: len(host.listing()["dumps"]) >= 2, "two windows")
    start = datetime.datetime.now(datetime.UTC).isoformat()
    campaigns = "".join(
        f'[[campaign]]\nname = "{name}"\nmatch = {{ app = "{name}" }}\nstart = {start}\n'
        'duration = "2s"\nfrequency_hz = 199\n'
        for name in ("shop", "other")
    )
    collector.list_hosts(a=(f"127.0.0.1:{port}", "app=shop"))
    sections = rounds(1, "10s", ("cpu", 99), ("page-faults", 99)) + campaigns
    collector.configure(sections, binaries=False)
    collector.once()

    assert "events=cpu" not in host.log.replace("frequency=199&events=cpu", "")
    assert "events=page-faults" in host.log
    each = """SELECT sum(value) / sum(count), sum(count) FROM {}
        WHERE process = 'twin_a' AND event = 'cpu' """
    [(spooled_ns, _)] = collector.sql(each.format("samples"))
    [(campaign_ns, count)] = collector.sql(each.format("campaign_samples"))
    assert (spooled_ns, campaign_ns) == approx((1e9 / 19, 1e9 / 199), rel=0.1) and count > 20
    [(counted,)] = collector.sql("SELECT count(*) FROM counters")
    assert counted == collector.rows()["a"]["dumps"] - 2  # neither the round's nor the campaign's
    assert collector.sql("SELECT DISTINCT campaign FROM campaign_samples") == [("shop",)]
