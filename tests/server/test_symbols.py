"""Uploads, the debuginfod protocol and the source view, with a program that is built here."""

import hashlib
import io
import os
import re
import tarfile
from types import SimpleNamespace

import pytest

from collector.credentials import make_token
from daemon.harness import wait_for
from reading.dump import run
from server.conftest import MARKUP, write_dump
from server.served import FLEET, api, serving

SOURCE = """int main(void) {{ return 0; }}
int Hot(int n) {{ return n * 3; }}  /* {markup} */
#line 1 "{secret}"
int Sly(int n) {{ return n + 1; }}
"""


def tar(members):
    """Each member is its content, or the target of a symbolic link as a str."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            if isinstance(content, str):
                entry.type, entry.linkname, content = tarfile.SYMTYPE, content, b""
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    """Its debug info names secret.txt, a file of the server that is no source of it."""
    folder = tmp_path_factory.mktemp("app")
    (folder / "c++ code").mkdir()
    secret, source = folder / "secret.txt", folder / "c++ code/app.c"
    secret.write_text("swordfish\n")
    source.write_text(SOURCE.format(markup=MARKUP, secret=secret))
    run("gcc", "-g", "-fPIE", "-pie", "-Wl,--build-id", source, "-o", "full", cwd=folder)
    run("objcopy", "--only-keep-debug", "full", "app.debug", cwd=folder)
    run("objcopy", "--strip-all", "full", "app", cwd=folder)
    symbols = [line.split() for line in run("nm", folder / "full", text=True).splitlines()]
    return SimpleNamespace(
        folder=folder,
        source=source,
        secret=secret,
        stripped=(folder / "app").read_bytes(),
        debug=(folder / "app.debug").read_bytes(),
        build_id=re.search(r"Build ID: (\w+)", run("readelf", "-n", folder / "app", text=True))[1],
        offsets={words[2]: int(words[0], 16) for words in symbols if len(words) == 3},
    )


@pytest.fixture
def site(app, tmp_path, config):
    """A store with samples in the program and none of its files, and a pipeline's way in."""
    digest = hashlib.sha256(app.stripped).digest()
    binary = (0, "/deployed/app", bytes.fromhex(app.build_id), digest, len(app.stripped))
    stacks = [("app", app.offsets["main"], app.offsets[leaf]) for leaf in ("Hot", "Hot", "Sly")]
    store = tmp_path / "store"
    run(FLEET, "ingest", "--store", store, write_dump(tmp_path / "a.wprof", stacks, binary))
    login = {"Authorization": f"Bearer {make_token(tmp_path / 'token')}"}
    settings = 'max_upload = "100kB"\n[[serve.user]]\ntoken_file = "token"\nrights = ["upload"]'
    with serving(store, *config(settings)) as server:

        def upload(route, body, **parameters):
            return server.ask(api(route, **parameters), body, login)

        yield SimpleNamespace(server=server, upload=upload, store=store)


def test_uploads_name_old_samples_and_only_uploaded_sources_are_shown(site, app):
    server = site.server
    assert server.get("hosts")["rows"][0]["missing_symbols"] == ["app"]
    site.upload("symbols", app.stripped).json()
    (file,) = site.upload("symbols", app.debug).json()["files"]
    assert (file["outcome"], file["build_id"], file["symbols"]) == ("added", app.build_id, "lines")
    wait_for(lambda: server.get("function", name="Hot")["sources"], "the renaming")
    (source,) = server.get("function", name="Hot")["sources"]
    assert source["file"] == str(app.source) and "no sources" in source["missing"]
    assert source["lines"] == [{"line": 2, "self": 2e7, "total": 2e7, "text": None}]

    members = {"app-1.0/c++ code/app.c": app.source.read_bytes(), "app-1.0/secret.txt": str(app.secret)}
    assert site.upload("sources", tar(members), build_id=app.build_id).json()["builds"][0]["source_files"] == 1
    (source,) = server.get("function", name="Hot")["sources"]
    assert [line["text"] for line in source["lines"]] == app.source.read_text().splitlines()
    assert [line["self"] for line in source["lines"]] == [0, 2e7, 0, 0]

    sly = server.ask(api("function", name="Sly"))
    assert sly.json()["sources"][0]["file"] == str(app.secret) and b"swordfish" not in sly.body
    for path in f"{app.build_id}/source{app.secret}", f"{app.build_id}/source/../../../hosts.json", "../debuginfo":
        assert server.ask(f"/buildid/{path}").status == 404


def test_debuginfod_find_and_gdb_fetch_what_a_package_brought(site, app, tmp_path):
    root = tmp_path / "package"
    (root / "DEBIAN").mkdir(parents=True)
    (root / "DEBIAN/control").write_text("Package: app\nVersion: 1\nArchitecture: all\nMaintainer: -\nDescription: -\n")
    (root / "app").write_bytes(app.stripped)
    (root / "app.debug").write_bytes(app.debug)
    run("dpkg-deb", "--nocheck", "--build", root)
    assert len(site.upload("symbols", root.with_suffix(".deb").read_bytes()).json()["files"]) == 2
    site.upload("sources", tar({"c++ code/app.c": app.source.read_bytes()}), build_id=app.build_id).json()

    def client(*command):
        cache = tmp_path / command[0]
        variables = {"DEBUGINFOD_URLS": site.server.url, "DEBUGINFOD_CACHE_PATH": str(cache)}
        return run(*command, env={"PATH": os.environ["PATH"], **variables}, text=True).strip()

    for kind, path, content in (
        ("debuginfo", [], app.debug),
        ("executable", [], app.stripped),
        ("source", [app.source], app.source.read_bytes()),
    ):
        with open(client("debuginfod-find", kind, app.build_id, *path), "rb") as fetched:
            assert fetched.read() == content
    gdb = ["gdb", "-nx", "-batch", "-iex", "set debuginfod enabled on", "-ex", "info line Hot"]
    assert re.search(r'Line 2 of ".*app\.c"', client(*gdb, root / "app"))


def test_bad_uploads_are_refused_and_leave_nothing(site, app, server, tmp_path):
    assert '"upload"' in server.ask(api("symbols"), app.debug).error
    assert site.server.ask(api("symbols"), app.debug).status == 401
    assert "neither an ELF file" in site.upload("symbols", b"hello").error
    assert "corrupt" in site.upload("symbols", app.debug[:40]).error
    for body in bytes(100_001), iter([bytes(60_000)] * 2):
        assert "max_upload" in site.upload("symbols", body).error
    assert "symbols first" in site.upload("sources", tar({}), build_id=app.build_id).error
    assert site.server.ask(f"/buildid/{app.build_id}/debuginfo").status == 404

    site.upload("symbols", app.debug).json()
    for body, words in (
        (b"hello" * 200, "a tar file"),
        (tar({"app.c": bytes(1 << 20)}), "unpack to over"),
        (tar({"../../../out": b"x", f"{tmp_path}/out": b"x", "up": str(tmp_path), "up/out": b"x"}), "names no file"),
    ):
        assert words in site.upload("sources", body, build_id=app.build_id).error
    assert not list(tmp_path.rglob("out"))
