"""GET /debug/pprof/profile, read by go tool pprof."""

import gzip
import shutil

from daemon.harness import ALICE, BOB
from daemon.test_remote import url  # noqa: F401 (a fixture)
from exports.tools import pprof_top

PATH = "/debug/pprof/profile?seconds=1"


def test_go_tool_pprof_reads_the_live_endpoint(host, url):
    host.spawn(ALICE, "twin_a", 60_000)
    token = (host.folder / "full").read_text().strip()
    source = f"{url.replace('//', f'//pprof:{token}@')}{PATH}&uid={ALICE}"
    top = pprof_top(host.folder, source, SSL_CERT_FILE=str(host.folder / "ca.pem"))
    assert top["main"][1] >= top["SpinA"][1] > 0.9 * sum(flat for flat, _ in top.values()) > 0
    assert token not in host.log

    def fetch(*proof):
        curl = ["curl", "-s", "--noproxy", "*", "--cacert", "ca.pem", "-w", "%{http_code}"]
        status = host.run(0, *curl, "-o", "answer", *proof, f"{url}{PATH}&uid={ALICE}").stdout
        return int(status), (host.folder / "answer").read_bytes()

    assert fetch("-u", "pprof:wrong")[0] == 401
    assert fetch("-u", "pprof:" + (host.folder / "reader").read_text().strip())[0] == 403
    content = gzip.decompress(fetch("--cert", "collector.pem", "--key", "collector.key")[1])
    assert b"[twin_a]" in content and b"SpinA" not in content and b"binaries" in content


def test_a_user_gets_names_only_from_files_that_they_can_read(host):
    host.start("[limits]\nmax_duration = '2s'")
    hidden = host.folder / "hidden"
    hidden.mkdir()
    for program in ("twin_a", shutil.copy(host.programs / "twin_b", hidden)):
        host.spawn(ALICE, program, 60_000)
    host.spawn(BOB, "chain", 60_000)
    assert host.record(ALICE, "-d", "0.2s").count("twin_b")
    hidden.chmod(0o700)

    status, body = host.curl(PATH, uid=ALICE)
    content = gzip.decompress(body)
    assert status == 200 and b"SpinA" in content and b"[twin_b]" in content
    assert b"SpinB" not in content and b"chain" not in content
    assert b"SpinB" in gzip.decompress(host.curl(f"{PATH}&uid={ALICE}")[1])
    assert host.log.count("/debug/pprof/profile") == 2

    assert host.curl(PATH + "&all=1", uid=ALICE)[0] == 403
    assert host.curl(PATH + "0", uid=ALICE)[0] == 429
    assert host.curl(PATH + "s", uid=ALICE)[0] == 400
