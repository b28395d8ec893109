import pytest

from collector.conftest import fleet, keys  # noqa: F401
from reading.dump import HEADER, LAST, chunk_of, field, message, run, write_chunks
from server.served import FLEET, serving

START = 1_800_000_000
MARKUP = '<img src=x onerror="alert(1)">'
FORMULA = "=HYPERLINK(A1,2)"
COMMAS = "f<a, b>(int, x=y)"


def write_dump(path, stacks, binary=(4, "[lua]"), host="web1", minute=0, **labels):
    """Each stack is a process and its frames, and weighs 10 ms."""
    machine = message(host, "6.1.0", b"", "x86_64", "Some CPU", 2)
    machine += b"".join(field(7, message(*label)) for label in labels.items())
    event = message("cpu", "nanoseconds", "", 100)
    header = field(1, message(machine, (START + 60 * minute) * 10**9, "the whole machine", event))
    pids = {}
    samples = [
        (
            pids.setdefault(process, len(pids) + 1),
            process.encode(),
            0,
            [frame.encode() if isinstance(frame, str) else frame for frame in frames],
        )
        for process, *frames in stacks
    ]
    return write_chunks(path, header + chunk_of(binary, samples).removeprefix(HEADER) + LAST)


@pytest.fixture(scope="package")
def store(tmp_path_factory):
    """web1 has 4 samples in each of minutes 0 and 1, and web2 has 5 in minute 2."""
    folder = tmp_path_factory.mktemp("served")
    shop = [("shop", "main", "serve")] * 2 + [("shop", "main", "serve", "serve", "parse")]
    for minute in 0, 1:
        stacks = [*shop, ("backup", "main", "copy")]
        write_dump(folder / f"{minute}.wprof", stacks, minute=minute, zone="eu", version="1")
    stacks = [*shop, ("shop", "main", COMMAS), (MARKUP, "main", FORMULA)]
    write_dump(folder / "2.wprof", stacks, host="web2", minute=2, zone=MARKUP, version="2")
    run(FLEET, "ingest", "--store", folder / "store", *folder.glob("*.wprof"))
    return folder / "store"


@pytest.fixture(scope="package")
def server(store):
    with serving(store) as server:
        yield server


@pytest.fixture
def config(tmp_path):
    """Turns the text of [serve] into flags."""

    def write(text):
        (tmp_path / "fleet.toml").write_text(f"[serve]\n{text}")
        return "--config", tmp_path / "fleet.toml"

    return write
