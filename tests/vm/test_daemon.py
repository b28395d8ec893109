"""The daemon on Debian's kernels, which ask more capabilities and tell less of a socket's peer."""

import json
from pathlib import Path

import pytest

from end_to_end.machine import BUILD, Machine
from end_to_end.recording import CHAIN

# The libraries are loaded by name, so no program leads to them.
LIBRARIES = Path("/usr/lib/x86_64-linux-gnu")
PROGRAMS = (
    BUILD / "bin/wideprofd",
    Path("/usr/bin/setpriv"),
    LIBRARIES / "libcurl.so.4",
    LIBRARIES / "libmicrohttpd.so.12",
)


@pytest.mark.parametrize("name", ["6.1", "6.12"])
def test_a_user_and_root_are_served(boot, name):
    guest = boot(name, programs=PROGRAMS, modules=("unix_diag",))
    found = Machine(guest.run, hz=199, ms=400).record(
        """
        modprobe unix_diag
        mkdir -p /run
        printf '[limits]\\ncpu_budget_percent = 100\\n' >config
        : >log
        wideprofd --config config --state-dir state 2>>log &
        daemon=$!
        until grep -q listening log; do kill -0 $daemon; sleep 0.1; done
        user="/usr/bin/setpriv --reuid 41001 --regid 41001 --clear-groups"
        twin_a 60000 &
        $user wideprof record -F $HZ -- chain $MS
        $user wideprof record -a -d 1s -o denied || echo denied=$?
        wideprof stat -a -d 0.5s --by process --json --socket /run/wideprof/socket >rows
    """
    )
    guest.power_off()
    found.expect_chains("chain", CHAIN)
    assert "twin_a" not in found.processes() and found.printed("denied") == [3]
    assert "twin_a" in {
        json.loads(row)["process"] for row in found.result.files["rows"].splitlines()
    }
