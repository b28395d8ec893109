"""A real `wideprof-fleet collect`, with a store in a folder of its own."""

import json
import re
import subprocess
import urllib.request

from daemon.harness import wait_for
from end_to_end.machine import BUILD

FLEET = BUILD / "bin/wideprof-fleet"
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Collector:
    def __init__(self, folder, keys):
        self.folder, self.keys, self.store = folder, keys, folder / "store"
        self.inventory, self.config = folder / "hosts", folder / "fleet.toml"
        self.process = None
        self.configure()

    def configure(self, sections="", **collect):
        settings = {"interval": "100ms", "max_backoff": "200ms"} | collect
        self.config.write_text(
            f'[credentials]\nca = "{self.keys}/ca.pem"\ntoken_file = "{self.keys}/token"\n'
            '[metrics]\nlisten = "127.0.0.1:0"\n[collect]\n'
            + "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items())
            + sections
        )

    def receiving(self, port=0):
        """The section for pushes from any certificate, and from web2 with its token."""
        return f"""
            [receive]
            listen = "127.0.0.1:{port}"
            certificate = "{self.keys}/host.pem"
            key = "{self.keys}/host.key"
            client_ca = "{self.keys}/ca.pem"
            [[receive.host]]
            name = "web2"
            token_file = "{self.keys}/web2.token"
        """

    def list_hosts(self, **hosts):
        """Each is a host, or a host and its labels."""
        lines = []
        for name, host in hosts.items():
            host, labels = host if isinstance(host, tuple) else (host, "")
            lines.append(f"{getattr(host, 'address', host)} host={name} {labels}\n")
        self.inventory.with_suffix(".new").write_text("".join(lines))
        self.inventory.with_suffix(".new").rename(self.inventory)

    def command(self, *flags):
        inventory = ["--inventory", self.inventory] if self.inventory.exists() else []
        files = ["--store", self.store, "--config", self.config, *inventory]
        return [FLEET, "collect", *files, *flags]

    def once(self, status=0):
        """Returns what it said."""
        result = subprocess.run(self.command("--once"), capture_output=True, text=True, timeout=60)
        assert result.returncode == status, result.stderr
        return result.stderr

    def spawn(self):
        with (self.folder / "collector.log").open("w") as log:
            self.process = subprocess.Popen(self.command(), stderr=log)

    def start(self):
        self.spawn()
        wait_for(lambda: "metrics at" in self.log or self.process.poll() is not None, "the start")
        assert self.process.poll() is None, self.log

    def stop(self):
        self.process.terminate()
        assert self.process.wait(30) == 0, self.log

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    @property
    def log(self):
        return (self.folder / "collector.log").read_text()

    @property
    def push_url(self):
        return re.search(r"pushes at (\S+)", self.log)[1]

    def metric(self, name):
        text = DIRECT.open(re.search(r"metrics at (\S+)", self.log)[1]).read().decode()
        return float(re.search(rf"^wideprof_collector_{re.escape(name)} (\S+)", text, re.M)[1])

    def wait_until(self, name, value):
        wait_for(lambda: self.metric(name) >= value, f"{name} reaching {value}")

    def peak_bytes(self):
        with open(f"/proc/{self.process.pid}/status") as status:
            return 1024 * int(re.search(r"VmHWM:\s+(\d+)", status.read())[1])

    def rows(self):
        state = json.loads((self.store / "hosts.json").read_text())
        return {row["name"]: row for row in state["hosts"]}

    def sql(self, query, ingest=False):
        if ingest:
            subprocess.run([FLEET, "ingest", "--store", self.store], check=True)
        return sql(self.store, query)

    def samples(self, ingest=False):
        """Their number, by host and process."""
        rows = self.sql("SELECT host, process, sum(count) FROM samples GROUP BY ALL", ingest)
        return {(host, process): count for host, process, count in rows}


def sql(store, query):
    command = [FLEET, "query", "--store", store, "--format", "json", query]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.returncode == 0, result.stderr
    return [tuple(row.values()) for row in json.loads(result.stdout)]
