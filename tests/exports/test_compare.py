"""diff and report --callers."""

from exports.tools import as_json
from reading.dump import field, message, wideprof


def test_diff_tells_change_from_noise(tmp_path):
    (tmp_path / "old").write_text("p;main;parse 1000\np;main;hash 4000\np;main;rest 5000\n")
    (tmp_path / "new").write_text("p;main;parse 4000\np;main;hash 5960\np;main;rest 10038\np;main;rare 2\n")
    rows = as_json("diff", tmp_path / "old", tmp_path / "new")["rows"]
    assert [(row["name"], row["self"]["significant"]) for row in rows[:3]] == [
        ("hash", True),
        ("parse", True),
        ("rest", False),
    ]
    assert (rows[1]["self"]["old"], rows[1]["self"]["new"]) == (0.1, 0.2)
    text = wideprof("diff", "old", "new", cwd=tmp_path).stdout
    assert "2 of 5 rows changed" in text
    lines = [line.split() for line in text.splitlines()]
    assert "10.0% 20.0% +10.0 10.0% 20.0% +10.0 parse".split() in lines
    assert "50.0% 50.2% ~+0.2 50.0% 50.2% ~+0.2 rest".split() in lines


def test_diff_compares_across_formats_but_not_events(known, tmp_path):
    for name in ("same.folded", "same.pprof"):
        wideprof("export", known, "-o", tmp_path / name)
        rows = as_json("diff", known, tmp_path / name, "--by", "process")["rows"]
        assert {row["name"]: row["self"]["change"] for row in rows} == {"server": 0, "backup": 0}
    heap = field(1, message(1, 2)) + b"".join(field(6, text) for text in ("", "space", "bytes"))
    (tmp_path / "heap").write_bytes(heap)
    assert "no event in common" in wideprof("diff", known, tmp_path / "heap").stderr
    assert wideprof("diff", known).returncode == 2


def test_callers_and_callees(known):
    found = as_json("report", known, "--callers", "SERV")
    assert found["function"] == {"name": "serve", "self": 2 * 10**7, "total": 4 * 10**7}
    callers, callees = (
        {call["name"]: call["total"] // 10**7 for call in found[key]} for key in ("callers", "callees")
    )
    assert callers == {"main": 3, "serve": 1}
    assert callees == {"serve": 1, "parse": 1, "f(int, \\xff)": 1}
    text = wideprof("report", known, "--callers", "serve").stdout
    assert "75.0% 60.0% 30.0 ms [lua] main".split() in [line.split() for line in text.splitlines()]
    assert "Choose one" in wideprof("report", known, "--callers", "se").stderr
    assert wideprof("report", known, "--callers", "absent").returncode == 1
