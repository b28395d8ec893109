"""Which pages and which people the server answers."""

import base64
import subprocess

import pytest

from collector.credentials import make_token
from server.served import FLEET, api, serving

# A network of its own, so that no test listens on this machine's.
ISOLATED = ("unshare", "--net", "sh", "-ec", 'ip link set lo up; exec "$@"', "sh")


@pytest.fixture
def isolated():
    if subprocess.run([*ISOLATED, "true"], capture_output=True).returncode != 0:
        pytest.skip("a network namespace needs root")
    return ISOLATED


def tls(keys):
    return f'certificate = "{keys}/host.pem"\nkey = "{keys}/host.key"\n'


@pytest.mark.parametrize(
    "headers, status",
    [
        ({"Host": "localhost:8080"}, 200),
        ({"Host": "[::1]:7461"}, 200),
        ({"Host": "LOCALHOST:1", "Origin": "http://localhost:1", "Sec-Fetch-Site": "same-origin"}, 200),
        ({"Host": "rebound.example"}, 403),
        ({"Host": "127.0.0.1.rebound.example"}, 403),
        ({"Host": ""}, 403),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "localhost:1", "Origin": "http://localhost:2"}, 403),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"}, 403),
        ({"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"}, 403),
    ],
)
def test_other_sites_are_refused(server, headers, status):
    for path, body in ("/", None), (api("meta"), None), (api("query"), '{"sql": "SELECT 1"}'):
        reply = server.ask(path, body, headers)
        assert reply.status == status and "Access-Control-Allow-Origin" not in reply.headers


def test_a_link_from_another_site_opens_but_its_form_does_not_post(server):
    headers = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    assert server.ask("/", None, headers).status == 200
    assert server.ask(api("query"), '{"sql": "SELECT 1"}', headers).status == 403


def test_a_proxy_s_name(store, config):
    with serving(store, *config('host_names = ["Profiles.example"]')) as server:
        origin = {"Origin": "https://profiles.example"}
        assert server.ask("/", None, origin).status == 200
        assert server.ask("/", None, origin | {"Host": "profiles.example"}).status == 200
        assert "host_names" in server.ask("/", None, {"Host": "other.example"}).error


def test_a_user_closes_loopback_to_others_and_has_only_its_rights(store, config, tmp_path):
    token = make_token(tmp_path / "token")
    with serving(store, *config('[[serve.user]]\ntoken_file = "token"\nrights = ["view"]')) as server:
        for headers in {}, {"Authorization": f"Bearer {token[:-1]}"}, {"Authorization": "Basic !"}:
            reply = server.ask(api("meta"), None, headers)
            assert reply.status == 401 and reply.headers["WWW-Authenticate"].startswith("Basic ")
        for login in f"Bearer {token}", "Basic " + base64.b64encode(f"me:{token}".encode()).decode():
            headers = {"Authorization": login}
            assert server.ask(api("meta"), None, headers).status == 200
            assert '"sql"' in server.ask(api("query"), "{}", headers).error
            assert '"upload"' in server.ask(api("symbols"), "x", headers).error
            assert '"symbols"' in server.ask("/buildid/abcd/debuginfo", None, headers).error


def test_other_addresses_need_both_tls_and_users(store, config, keys, isolated):
    user = f'[[serve.user]]\ntoken_file = "{keys}/token"'
    for address, settings in ("0.0.0.0:0", ""), ("[::]:0", tls(keys)), ("0.0.0.0:0", user):
        command = [*isolated, FLEET, "serve", "--store", store, "--listen", address, *config(settings)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=20)
        assert done.returncode == 2 and "needs TLS and authentication" in done.stderr


def test_tokens_and_certificates_over_tls(store, config, keys, isolated):
    settings = f"""{tls(keys)}client_ca = "{keys}/ca.pem"
        [[serve.user]]
        token_file = "{keys}/token"
        [[serve.user]]
        subject = "CN=web1"
    """
    with serving(store, "--listen", "0.0.0.0:7461", *config(settings), prefix=isolated) as server:

        def status(*flags):
            curl = ["nsenter", f"--target={server.process.pid}", "--net", "curl", "--noproxy", "*"]
            curl += ["-so", "/dev/null", "-w", "%{http_code}", "--cacert", "ca.pem", *flags]
            return subprocess.run([*curl, "https://localhost:7461/"], cwd=keys, capture_output=True).stdout

        assert status("-u", "me:" + (keys / "token").read_text().strip()) == b"200"
        assert status("--cert", "web1.pem", "--key", "web1.key") == b"200"
        assert status() == status("--cert", "host.pem", "--key", "host.key") == b"401"
        assert status("--cert", "stranger.pem", "--key", "stranger.key") == b"401"


@pytest.mark.parametrize(
    "settings, words",
    [
        ('[[serve.user]]\nrights = ["view"]', "anybody could be this user"),
        ('[[serve.user]]\nsubject = "CN=a"', "Add client_ca"),
        ('[[serve.user]]\nrights = ["all"]', 'write "view"'),
        ('host_names = ["https://a.example"]', "no scheme or port"),
    ],
)
def test_wrong_settings(store, config, settings, words):
    command = [FLEET, "serve", "--store", store, "--listen", "127.0.0.1:0", *config(settings)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=20)
    assert done.returncode == 1 and "fleet.toml:" in done.stderr and words in done.stderr
