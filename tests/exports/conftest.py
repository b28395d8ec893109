import os
import shutil

import pytest

from reading.dump import BIN, LAST, chunk_of, run, write_chunks

STACKS = [
    (10, b"server", 0, [b"main", b"serve", b"serve", b"parse"]),
    (10, b"server", 0, [b"main", b"serve"]),
    (10, b"server", 0, [b"main", b"serve"]),
    (11, b"server", 1, [b"serve", b"f(int, \xff)"]),
    (20, b"backup", 2, [0x1234]),
]


@pytest.fixture(autouse=True)
def own_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    for name in list(os.environ):
        if name.startswith(("OTEL_", "PYROSCOPE_", "DEBUGINFOD_", "WIDEPROF_SYMBOLS")):
            monkeypatch.delenv(name)


@pytest.fixture
def known(tmp_path):
    """Five samples of 10 ms, a second apart."""
    return write_chunks(tmp_path / "known.wprof", chunk_of((4, "[lua]"), STACKS) + LAST)


@pytest.fixture(scope="session")
def large(tmp_path_factory):
    """40,000 deep stacks in a real binary, nearly all different."""
    folder = tmp_path_factory.mktemp("large")
    program = shutil.copy(BIN.parent / "tests/workloads/chain", folder)
    run(BIN / "make_large_dump", folder / "large.wprof", "40000", program)
    return folder / "large.wprof"
