import pytest


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    for name in ("WIDEPROF_SYMBOLS", "DEBUGINFOD_URLS"):
        monkeypatch.delenv(name, raising=False)
