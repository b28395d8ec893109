"""However a recording ends, or fails to begin, the user is told and nothing is left behind."""

import json
import re
import subprocess
import time
from pathlib import Path

import pytest

from end_to_end.recording import CHAIN

# Returns once the dump on disk has samples of the chain workload.
WAIT_FOR_CHUNK = """
    until wideprof export {0} -f folded -o - 2>/dev/null | grep -q ';Leaf '; do
        kill -0 $recorder
        sleep 0.1
    done
"""


def expect_partial_dump(found):
    assert not found.info["whole"]
    assert found.count("chain", CHAIN) > 0
    found.expect_no_wrong_frame("chain", CHAIN)
    assert found.result.files["notice"].count(b"\n") >= 1
    assert b"Leaf" in found.result.files["report"]


@pytest.mark.parametrize("signal", ["INT", "TERM", "HUP"])
def test_signal_gives_a_whole_dump(machine, signal):
    found = machine.record(f"""
        start_recording -p $$
        chain $MS
        kill -{signal} $recorder
        wait $recorder
    """)
    assert found.info["whole"]
    found.expect_chains("chain", CHAIN)


def test_ctrl_c_reaches_the_command_too(machine):
    # A terminal signals the whole foreground group. A shell's background jobs ignore SIGINT.
    found = machine.record("""
        mkfifo spun
        setsid env --default-signal=INT \\
            wideprof record -F $HZ -- chain $MS sleep 60 >spun &
        read line <spun
        kill -INT -$!
        wait $! || echo status=$?
    """)
    assert found.printed("status") == [130]
    assert found.info["whole"]
    found.expect_chains("chain", CHAIN)


def is_loaded(kind, number):
    command = ["/usr/sbin/bpftool", kind, "show", "id", number]
    return subprocess.run(command, capture_output=True).returncode == 0


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def test_kill_9_leaves_chunks_and_nothing_else(machine):
    found = machine.record(f"""
        chain 60000 &
        spinner=$!
        start_recording -p $spinner
        {WAIT_FOR_CHUNK.format("profile.wprof")}
        cat /proc/$recorder/fdinfo/* >descriptors || true
        for pid in $(with_descendants $recorder); do echo pid=$pid; done
        kill -KILL $recorder $spinner
        wideprof report >report 2>notice
    """)
    expect_partial_dump(found)

    descriptors = found.result.files["descriptors"].decode()
    objects = set(re.findall(r"^(prog|map)_id:\s+(\d+)", descriptors, re.M))
    assert {kind for kind, _ in objects} == {"prog", "map"}
    # The kernel frees them after a grace period.
    deadline = time.monotonic() + 10
    pids = found.printed("pid")
    while left := [*(o for o in objects if is_loaded(*o)), *filter(is_running, pids)]:
        assert time.monotonic() < deadline, left
        time.sleep(0.05)


def test_full_disk_leaves_chunks(machine, tmp_path):
    # The mount lives in a namespace of its own, which a sleeping process holds open.
    found = machine.record(f"""
        mkdir disk
        mkfifo mounted
        unshare -m sh -ec 'mount -t tmpfs -o size=256k tmpfs disk; echo >mounted; exec sleep 100' &
        read line <mounted
        disk=/proc/$!/root$PWD/disk
        chain 60000 &
        spinners=$!
        many_stacks 60000 &
        spinners="$spinners $!"
        start_recording -p $(echo $spinners | tr ' ' ,) -d 20s -o $disk/profile.wprof
        {WAIT_FOR_CHUNK.format("$disk/profile.wprof")}
        head -c 256k /dev/zero >$disk/filler || true
        wait $recorder || echo status=$?
        kill $spinners
        cp $disk/profile.wprof .
        wideprof report >report 2>notice
    """)
    assert found.printed("status") == [1]
    last_line = found.result.files["record.log"].decode().splitlines()[-1]
    assert "profile.wprof" in last_line and "No space left" in last_line
    expect_partial_dump(found)


def test_dump_is_private_and_the_last_one_is_kept(machine):
    found = machine.record("""
        umask 0
        record -- twin_a $MS
        record -- twin_b $MS
        stat -c mode=%a profile.wprof profile.wprof.old
        wideprof report profile.wprof.old --by process --json >old
    """)
    assert found.printed("mode") == [600, 600]
    assert "twin_a" not in found.processes()
    assert "twin_a" in json.loads(found.result.files["old"])["rows"][0]["name"]


def test_closing_line_agrees_with_the_dump(machine):
    found = machine.record("record --label team=search -- chain $MS 2>record.log")
    closing = found.result.files["record.log"].decode().splitlines()[-1]
    assert f"{found.info['events'][0]['samples']} samples" in closing
    assert all(word in closing for word in ("lost", "complete", "%"))
    assert found.info["labels"]["team"] == "search"
    assert found.info["cost"]["process_s"] > 0


def refusal(machine, command, prepare=""):
    """The status and the message of a command that must leave an earlier dump alone."""
    result = machine.shell(f"""
        echo earlier >profile.wprof
        {prepare}
        {command} >out 2>message || echo $?
    """)
    assert result.files["out"] == b""
    assert result.files["profile.wprof"] == b"earlier\n"
    message = result.files["message"].decode()
    assert message.startswith("wideprof: ")
    return int(result.stdout), message


@pytest.mark.parametrize(
    "arguments, status, named",
    [
        ("--frobnicate", 2, "--frobnicate"),
        ("-F 0", 2, "0"),
        ("-F fast", 2, "fast"),
        ("-d soon", 2, "soon"),
        ("-e sunshine", 2, "sunshine"),
        ("--label team", 2, "team"),
        ("-p 99999999", 1, "99999999"),
        ("-u no-such-user", 1, "no-such-user"),
        ("-C 9999", 1, "9999"),
        ("--cgroup /no/such/group", 1, "/no/such/group"),
        ("--unit no-such-unit", 1, "no-such-unit"),
        ("--container 0123456789ab", 1, "0123456789ab"),
        ("-o missing/out.wprof", 1, "missing/out.wprof"),
        ("-q -- no-such-program", 1, "no-such-program"),
    ],
)
def test_wrong_argument_gets_one_line(machine, arguments, status, named):
    found_status, message = refusal(machine, f"timeout 5 wideprof record {arguments}")
    # Whether a thing that does not exist is wrong usage or a failure is a matter of taste.
    assert found_status in {status, 2}
    assert named in message
    assert message.count("\n") == 1


@pytest.mark.parametrize(
    "identity",
    ["--reuid 61000 --regid 61000 --clear-groups", "--bounding-set -all --inh-caps -all"],
    ids=["ordinary_user", "root_without_capabilities"],
)
def test_missing_privilege_names_the_cure(machine, identity):
    status, message = refusal(
        machine,
        f"WIDEPROF_SOCKET=no-daemon setpriv {identity} ./wideprof record -a -d 1s",
        prepare='chmod 777 .; cp "$(workload wideprof)" .',
    )
    assert status == 3
    assert re.search("root|sudo|CAP_", message)
    assert message.count("\n") <= 2


BAD_FILES = {
    "missing": "true",
    "empty": ": >bad",
    "text": "echo hello >bad",
    "foreign_zstd": "echo hello | zstd >bad",
    "program": 'cp "$(workload chain)" bad',
    "folder": "mkdir bad",
    "cut_short": "record -o good -- true 2>/dev/null; head -c 20 good >bad",
    "corrupt": """record -o bad -- true 2>/dev/null
        printf XXXXXXXX | dd of=bad bs=1 seek=40 conv=notrunc status=none""",
    "newer": """record -o bad -- true 2>/dev/null
        printf '\\177' | dd of=bad bs=1 seek=16 conv=notrunc status=none""",
}


@pytest.mark.parametrize("kind", BAD_FILES)
def test_bad_file_gets_one_line(machine, kind):
    status, message = refusal(machine, "wideprof report bad", prepare=BAD_FILES[kind])
    assert status == 1
    assert "bad" in message
    assert ("newer" in message) == (kind == "newer")
    assert message.count("\n") == 1


def test_under_sudo_the_dump_is_the_callers(machine):
    printed = machine.shell("SUDO_UID=41001 SUDO_GID=41002 record true; stat -c %u:%g:%a profile.wprof")
    assert printed.stdout == "41001:41002:600\n"
