"""export --push, against mock receivers on loopback."""

import collections
import gzip
import http.server
import os
import socket
import threading
import time
import urllib.parse

import pytest

from exports.tools import as_json, pprof_top, report
from reading.dump import field, fields, message, unpack, wideprof

Request = collections.namedtuple("Request", "path query headers body time")


class Receiver(http.server.HTTPServer):
    """Gives `answers` in turn, as (status, headers, body), and then accepts what is not too large."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.answers, self.seen, self.accepted, self.max_bytes = [], [], [], 4 << 20


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        url, server = urllib.parse.urlsplit(self.path), self.server
        body = gzip.decompress(self.rfile.read(int(self.headers["Content-Length"])))
        query = dict(urllib.parse.parse_qsl(url.query))
        server.seen.append(Request(url.path, query, self.headers, body, time.monotonic()))
        usual = (200 if len(body) <= server.max_bytes else 413, {}, b"")
        status, headers, answer = server.answers.pop(0) if server.answers else usual
        if status == 200:
            server.accepted.append(server.seen[-1])
        self.send_response(status)
        for header in {**headers, "Content-Length": len(answer)}.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver():
    with Receiver() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def below(data, *path):
    for number, value in fields(data):
        if number == path[0]:
            yield from below(value, *path[1:]) if path[1:] else [value]


def otlp_total(requests):
    return sum(sum(unpack(v)) for each in requests for v in below(each.body, 1, 2, 2, 2, 4))


def push(dump, url, *flags, status=0, **variables):
    result = wideprof("export", dump, "--push", url, *flags, env=os.environ | variables)
    assert (result.returncode, result.stdout) == (status, ""), result.stderr
    return result.stderr


def test_otlp_is_split_until_the_receiver_takes_it(large, receiver):
    receiver.max_bytes = 1 << 20
    assert "sent 40,000 samples" in push(large, receiver.url, "-f", "otlp")
    assert len(receiver.accepted) < len(receiver.seen)
    assert otlp_total(receiver.accepted) == as_json("report", large)["total"]
    first = receiver.accepted[0]
    assert first.path == "/v1development/profiles"
    assert first.headers["Content-Type"] == "application/x-protobuf"
    assert first.headers["Content-Encoding"] == "gzip"


def test_pyroscope_gets_all_within_its_limits(large, receiver, tmp_path):
    push(large, receiver.url + "/ingest", PYROSCOPE_TENANT_ID="team")
    assert receiver.accepted == receiver.seen
    for number, request in enumerate(receiver.accepted):
        assert len(list(below(request.body, 2))) <= 16_000
        assert request.query["name"] == "wideprof{host=generated}"
        assert request.query["format"] == "pprof" and request.headers["X-Scope-OrgID"] == "team"
        assert 1_800_000_000 <= int(request.query["from"]) < int(request.query["until"])
        (tmp_path / f"{number}.pb").write_bytes(request.body)
    assert len({next(below(each.body, 9)) // 10**6 for each in receiver.accepted}) == 3
    assert pprof_top(tmp_path, "2.pb", "0.pb", "1.pb") == report(large)


def test_pyroscope_gets_one_event_at_a_time_and_plain_names(receiver, tmp_path):
    strings = ["", "cache-misses", "count", "cycles", "a b", "x,y=z}"]
    content = field(1, message(1, 2)) + field(1, message(3, 2))
    content += field(2, message([], [3, 4], message(4, 5))) + b"".join(field(6, s) for s in strings)
    (tmp_path / "file").write_bytes(content)
    push(tmp_path / "file", receiver.url, "-f", "pprof")
    assert [each.query["name"] for each in receiver.accepted] == ["wideprof{a_b=x_y_z_}"] * 2
    assert [list(below(each.body, 6))[1] for each in receiver.accepted] == [b"cycles", b"cache_misses"]


def test_retries_wait_as_long_as_asked(known, receiver):
    receiver.answers = [(503, {}, b""), (429, {"retry-after": "1"}, b"")]
    push(known, receiver.url + "/v1development/profiles")
    assert receiver.seen[2].time - receiver.seen[1].time >= 1
    assert len({request.body for request in receiver.seen}) == 1
    assert otlp_total(receiver.accepted) == 5 * 10**7


@pytest.mark.parametrize(
    "answer, status, text",
    [
        ((400, {}, message(3, "too old\n\x1b")), 1, "dropped 5: the receiver answered 400: too old"),
        ((401, {}, b"who are you?"), 3, "401: who are you?"),
        ((429, {"Retry-After": "3000"}, b""), 4, "answered 429"),
        ((307, {"Location": "/elsewhere"}, b""), 1, "answered 307"),
        ((200, {}, field(1, message(1, "no room"))), 1, "rejected 1 of a request's profiles: no room"),
        ((200, {}, field(1, message(0, "alpha"))), 0, "warns: alpha"),
    ],
    ids=["400", "401", "429", "307", "rejected", "warning"],
)
def test_a_final_answer_is_reported_and_not_retried(known, receiver, answer, status, text):
    receiver.answers = [answer]
    said = push(known, receiver.url, "-f", "otlp", status=status)
    assert text in said and "\x1b" not in said and len(receiver.seen) == 1


def test_a_receiver_that_never_reads_is_given_up_on(known):
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        said = push(known, url, "-f", "otlp", "--timeout", "200ms", status=1)
    assert "sent 0 samples in 0 requests, and dropped 5" in said


def test_credentials_come_from_a_file_or_the_environment(known, receiver, tmp_path):
    (tmp_path / "headers").write_bytes("\ufeff# ours\r\n\r\nX-Key:  filed \r\n".encode())
    variable = "x-key=variable, Authorization=Basic%20YTpi"
    flags = ["-f", "otlp", "--headers-file", tmp_path / "headers"]
    push(known, receiver.url, *flags, OTEL_EXPORTER_OTLP_HEADERS=variable)
    secrets = {"PYROSCOPE_BASIC_AUTH_USER": "c", "PYROSCOPE_BASIC_AUTH_PASSWORD": "d"}
    push(known, receiver.url, "-f", "pprof", **secrets, OTEL_EXPORTER_OTLP_HEADERS=variable)
    otlp, pyroscope = (request.headers for request in receiver.seen)
    assert (otlp.get_all("X-Key"), otlp["Authorization"]) == (["filed"], "Basic YTpi")
    assert (pyroscope["X-Key"], pyroscope["Authorization"]) == (None, "Basic Yzpk")


def test_wrong_usage_sends_nothing(known, receiver):
    for url, *flags in (
        [receiver.url],
        [receiver.url, "-f", "folded"],
        [receiver.url, "-f", "otlp", "-o", known.with_suffix(".otlp")],
        [receiver.url.removeprefix("http://"), "-f", "otlp"],
        [receiver.url.replace("//", "//me:secret@"), "-f", "otlp"],
    ):
        assert "secret" not in push(known, url, *flags, status=2)
    assert not receiver.seen
