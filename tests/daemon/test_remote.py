"""The config, and the two doors on TCP."""

import json
import secrets
import socket

import pytest

from daemon.harness import ALICE
from end_to_end.recording import TWIN_A


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture
def url(host):
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    for name, signer in (
        ("ca", None),
        ("rogue", None),
        ("host", "ca"),
        ("collector", "ca"),
        ("guest", "ca"),
    ):
        subject = "/CN=collector" if name == "rogue" else f"/CN={name}"
        signing = (
            ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
            if signer
            else []
        )
        files = [
            "-keyout",
            f"{name}.key",
            "-out",
            f"{name}.pem",
            "-addext",
            "subjectAltName=IP:127.0.0.1",
        ]
        host.run(0, "openssl", "req", "-x509", *key, "-subj", subject, *files, *signing)
    for name in ("full", "reader", "unknown"):
        (host.folder / name).touch(0o600)
        (host.folder / name).write_text(secrets.token_hex(32) + "\n")
    port = free_port()
    host.start(
        f"""
        [remote]
        listen = "127.0.0.1:{port}"
        certificate = "host.pem"
        key = "host.key"
        client_ca = "ca.pem"
        [[remote.client]]
        token_file = "full"
        rights = ["read", "profile", "binaries"]
        [[remote.client]]
        token_file = "reader"
        rights = ["read"]
        [[remote.client]]
        subject = "CN=collector"
        rights = ["profile"]
    """
    )
    return f"https://127.0.0.1:{port}"


def test_remote_clients_have_their_listed_rights_and_no_others(host, url):
    host.spawn(ALICE, "twin_a", 60_000)
    remote = ["--host", url, "--ca", "ca.pem"]
    for proof in (["--token-file", "full"], ["--cert", "collector.pem", "--key", "collector.key"]):
        assert host.record(0, *remote, *proof, "-d", "0.5s").count("twin_a", TWIN_A) >= 25
    assert host.record(0, *remote, "--token-file", "reader", "--last", "1m").count("twin_a") >= 10
    for proof in (
        [],
        ["--token-file", "reader"],
        ["--token-file", "unknown"],
        ["--cert", "guest.pem", "--key", "guest.key"],
    ):
        host.run(0, "wideprof", "record", *remote, *proof, "-d", "1s", status=3)
    for flags in (
        ["--cert", "rogue.pem", "--key", "rogue.key", url],
        [url.replace("https", "http")],
    ):
        *proof, base = flags
        curl = host.spawn(
            0, "curl", "-sf", "--noproxy", "*", "--cacert", "ca.pem", *proof, f"{base}/v1/health"
        )
        assert curl.wait(10) != 0
    assert (host.folder / "full").read_text().strip() not in host.log


def test_stat_asks_every_host_of_an_inventory(host, url):
    host.spawn(ALICE, "twin_a", 60_000)
    (host.folder / "hosts").write_bytes(
        f"\ufeff# ours\r\n\r\n{url}\r\n127.0.0.1:{free_port()}\r\n".encode()
    )
    flags = [
        "--inventory",
        "hosts",
        "--ca",
        "ca.pem",
        "--token-file",
        "full",
        "-d",
        "0.5s",
        "--json",
    ]
    rows = [
        json.loads(line)
        for line in host.spawn(0, "wideprof", "stat", *flags).communicate()[0].splitlines()
    ]
    assert len(rows) == 2 and sum(bool(row.get("error")) for row in rows) == 1
    assert max(row.get("cpu_seconds") or 0 for row in rows) >= 0.3


def test_the_metrics_port_serves_nothing_else(host):
    port = free_port()
    host.start(f'[metrics]\nlisten = "127.0.0.1:{port}"\n')

    def get(path, *flags):
        return host.run(
            ALICE, "curl", "-si", "--noproxy", "*", *flags, f"http://127.0.0.1:{port}{path}"
        ).stdout

    assert "\nwideprof_healthy 1\n" in get("/metrics") and get("/v1/health").endswith("ok\n")
    for path, method in (
        ("/v1/dumps", "GET"),
        ("/v1/history?last=1m", "GET"),
        ("/v1/profile", "POST"),
    ):
        assert get(path, "-X", method).startswith("HTTP/1.1 404")


def test_a_wrong_config_names_its_line_and_the_old_one_stays(host):
    host.start("[limits]\nmax_frequency_hz = 50\n")
    wrong = "[limits]\nmax_frequency_hz = 150\nmax_durations = 3\n"
    assert f"{host.config}:3:" in host.reload(wrong)
    checked = host.run(0, host.daemon.args[0], "--config", host.config, "--check-config", status=1)
    assert f"{host.config}:3:" in checked.stderr
    host.run(ALICE, "wideprof", "record", "-F", 100, "-d", "0.1s", status=4)
    assert host.record(ALICE, "-d", "0.1s").info["events"][0]["frequency_hz"] == 50
    assert "reloaded" in host.reload("[limits]\nmax_frequency_hz = 150\n")
    host.record(ALICE, "-F", 100, "-d", "0.1s")


def test_a_clients_text_stays_on_its_audit_line(host):
    host.start("")
    host.curl("/v1/profile?unit=x%22%0Awideprofd:%20audit%20forged%1B", "-X", "POST", uid=ALICE)
    (line,) = (line for line in host.log.splitlines() if "forged" in line)
    assert line.startswith("wideprofd: audit ") and f' caller="uid {ALICE}' in line and "\x1b" not in line
