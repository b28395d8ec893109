"""A real `wideprof-fleet serve`, and a client of it."""

import contextlib
import http.client
import json
import subprocess
import urllib.parse
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

FLEET = Path(__file__).resolve().parents[2] / "build/bin/wideprof-fleet"
RUNAWAY = "SELECT sum(hash(a.range + b.range)) FROM range(9000000) a, range(9000000) b"


@dataclass(frozen=True)
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def error(self) -> str:
        assert self.status >= 400, self.body[:200]
        return str(json.loads(self.body)["error"])

    def json(self) -> Any:
        assert self.status == 200, self.body[:500]
        return json.loads(self.body)


def api(route: str, **parameters: object) -> str:
    """A list gives a parameter several times."""
    return f"/api/v1/{route}?{urllib.parse.urlencode(parameters, doseq=True)}"


@dataclass(frozen=True)
class Server:
    process: subprocess.Popen[str]
    url: str

    def connect(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection(urllib.parse.urlsplit(self.url).netloc, timeout=120)

    def ask(self, path: str, body: Any = None, headers: Mapping[str, str] = {}) -> Reply:
        with contextlib.closing(self.connect()) as connection:
            connection.request("GET" if body is None else "POST", path, body, headers)
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())

    def get(self, route: str, **parameters: object) -> Any:
        return self.ask(api(route, **parameters)).json()

    def sql(self, sql: str, **fields: str) -> Reply:
        return self.ask(api("query"), json.dumps({"sql": sql, **fields}))

    def jobs(self) -> list[str]:
        """The pids of its grandchildren, which is what confined jobs are."""

        def children(pid: object) -> list[str]:
            return Path(f"/proc/{pid}/task/{pid}/children").read_text().split()

        return [job for runner in children(self.process.pid) for job in children(runner)]


@contextlib.contextmanager
def serving(store: Path, *flags: str | Path, prefix: Sequence[str] = ()) -> Iterator[Server]:
    listen = [] if "--listen" in flags else ["--listen", "127.0.0.1:0"]
    command: list[str | Path] = [*prefix, FLEET, "serve", "--store", store, *listen, *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            url = process.stdout.readline().strip()
            assert url, "the server did not start"
            yield Server(process, url.removesuffix("/"))
            process.terminate()
            assert process.wait(20) == 0
        finally:
            process.kill()
