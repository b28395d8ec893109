"""Who sees what, as real users of a real daemon."""

import json
import os
import shutil
import signal
from pathlib import Path

import pytest

from daemon.harness import ADMINS, ALICE, BOB, CAROL, TEAM, Dump, as_user, wait_for
from end_to_end.recording import CHAIN, TWIN_A, TWIN_B

CONFIG = f"[access]\nmachine_groups = [{ADMINS}]\n"
MARKER = "bobs_secret"


def start_marker(host):
    """Bob spins under a name and a path that nobody else has."""
    shutil.copy(host.programs / "twin_b", host.folder / MARKER)
    return host.spawn(BOB, f"./{MARKER}", 60_000)


def test_a_user_gets_their_own_stacks_and_no_byte_of_anothers(host):
    host.start(CONFIG)
    start_marker(host)
    recorder = host.start_recording(ALICE, "live", "-F", 199)
    host.run(ALICE, "chain", 600)
    live = host.stop_recording(recorder, "live")
    stored = host.record(ALICE, "--last", "1m")
    assert live.count("chain", CHAIN) >= 80 and stored.count("chain", CHAIN) >= 5
    assert live.info["target"] == "your own processes" and live.info["whole"]
    everything = host.record(CAROL, "--last", "1m", "-a", groups=[ADMINS])
    assert everything.count(MARKER, TWIN_B) >= 5
    (secret,) = (b for b in everything.info["binaries"] if MARKER in b["path"])
    for dump in (live, stored):
        assert dump.processes <= {"chain", "wideprof", "env"}
        for trace in (MARKER.encode(), bytes.fromhex(secret["sha256"]), b"wideprofd"):
            assert trace in everything.bytes or trace == b"wideprofd"
            assert trace not in dump.bytes
    assert f'caller="uid {ALICE} ' in host.log and "POST /v1/profile" in host.log


def test_anothers_name_for_a_shared_file_stays_theirs(host):
    host.start(CONFIG)
    shutil.copy(host.programs / "twin_a", host.folder / "shared")
    os.link(host.folder / "shared", host.folder / MARKER)
    host.run(BOB, f"./{MARKER}", 300)
    for dump in (host.record(ALICE, "--", "./shared", 400), host.record(ALICE, "--last", "1m")):
        assert dump.count("shared", TWIN_A) >= 3 and MARKER.encode() not in dump.bytes


def test_the_whole_machine_is_denied_until_the_user_is_in_the_group(host):
    host.start(CONFIG)
    bob = start_marker(host)
    for flags in (["-a"], ["-u", BOB], ["-p", bob.pid], ["-a", "--last", "1m"]):
        duration = [] if "--last" in flags else ["-d", "1s"]
        denial = host.run(ALICE, "wideprof", "record", *flags, *duration, status=3).stderr
        assert denial.count("\n") == 1 and str(ALICE) in denial
    assert not (host.folder / "profile.wprof").exists()
    for path in ("/v1/dumps", f"/v1/binaries/{'0' * 64}"):
        assert host.curl(path, uid=ALICE)[0] == 403
    assert host.record(ALICE, "-a", "-d", "0.5s", groups=[ADMINS]).count(MARKER, TWIN_B) >= 20


def test_the_grant_that_a_denial_asks_for_works_as_printed(host):
    host.start(CONFIG)
    denial = host.run(ALICE, "wideprof", "record", "-u", BOB, "-d", "1s", status=3).stderr
    assert "reloaded" in host.reload(CONFIG + denial.split("wideprofd.toml: ")[1])
    host.record(ALICE, "-u", BOB, "-d", "0.1s")


def test_kernel_time_is_one_frame_unless_allowed(host):
    def kernel_stacks():
        dump = host.record(ALICE, "--", "library_calls", "read", 400)
        return {stack.kernel for stack in dump.stacks if stack.kernel}, dump.bytes

    host.start(CONFIG)
    stacks, content = kernel_stacks()
    assert stacks == {("[kernel]_[k]",)} and b"vfs_read" not in content
    assert b"vfs_read" not in host.record(ALICE, "--last", "1m").bytes
    host.reload("[access]\nkernel_stacks = true\n")
    assert any("vfs_read_[k]" in stack for stack in kernel_stacks()[0])


def test_a_task_that_its_user_could_not_trace_is_not_theirs(host):
    host.start(CONFIG)
    shutil.copy(host.programs / "twin_b", host.folder / "setuid")
    os.chown(host.folder / "setuid", BOB, BOB)
    (host.folder / "setuid").chmod(0o4755)
    recorder = host.start_recording(ALICE, "all", "-F", 199)
    for kind in ("plain", "undumpable", "capable", "saved_uid", "effective_gid"):
        host.run(0, "identity", kind, ALICE, 100)
    followed = host.record(ALICE, "--", "sh", "-c", "twin_a 200; exec ./setuid 200")
    seen = host.stop_recording(recorder, "all")
    assert seen.count("plain") >= 10 and followed.count("twin_a") >= 10
    for name in ("undumpable", "capable", "saved_uid", "effective_gid", "setuid"):
        assert name not in seen.processes | followed.processes
        assert name.encode() not in seen.bytes + followed.bytes


def test_a_caller_in_a_pid_namespace_sees_that_and_below_by_its_own_numbers(host):
    host.start(CONFIG)
    host.spawn(ALICE, "twin_b", 60_000)
    alice = " ".join(as_user(ALICE))
    script = f"""
        {alice} twin_a 60000 & spinner=$!
        unshare -pf --kill-child {alice} chain 60000 &
        {alice} wideprof record -d 1s -o all
        {alice} wideprof record -d 0.5s -o one -p $spinner
    """
    host.run(0, "unshare", "-pf", "--mount-proc", "sh", "-ec", script)
    everything, one = (Dump(host.folder / name) for name in ("all", "one"))
    assert min(everything.count("twin_a"), everything.count("chain")) >= 20
    assert "twin_b" not in everything.processes
    assert one.processes == {"twin_a"}


@pytest.mark.parametrize(
    "command",
    [
        [*as_user(ALICE), "unshare", "--user", "--map-root-user"],
        ["unshare", "--user", "--map-root-user"],
        ["setpriv", "--bounding-set=-sys_admin", "--inh-caps=-sys_admin"],
    ],
)
def test_uid_0_alone_is_not_root(host, command):
    host.start(CONFIG)
    host.run(0, *command, "wideprof", "record", "-a", "-d", "1s", status=3)


def test_a_grant_opens_a_users_processes_and_a_reload_takes_it_back(host):
    host.start(f"{CONFIG}[[access.grant]]\ngroups = [{TEAM}]\nof_users = [{BOB}]\n")
    start_marker(host)
    host.spawn(CAROL, "twin_a", 60_000)
    dump = host.record(ALICE, "-d", "0.7s", groups=[TEAM])
    assert dump.count(MARKER, TWIN_B) >= 20 and "twin_a" not in dump.processes
    assert MARKER not in host.record(ALICE, "-d", "0.3s").processes

    running = host.start_recording(ALICE, "cut", groups=[TEAM])
    host.reload(CONFIG)
    assert running.wait(10) == 0 and Dump(host.folder / "cut").info["whole"]


def test_a_grant_opens_a_cgroup_with_roots_processes_in_it(host):
    mounts = (line.split() for line in Path("/proc/mounts").read_text().splitlines())
    hierarchy = next((Path(point) for _, point, kind, *_ in mounts if kind == "cgroup2"), None)
    if hierarchy is None:
        pytest.skip("cgroup v2 is not mounted")
    group = hierarchy / host.folder.name
    group.mkdir()
    try:
        host.start(f'{CONFIG}[[access.grant]]\ngroups = [{TEAM}]\nof_cgroups = ["/{group.name}"]\n')
        host.spawn(0, "twin_b", 60_000)
        member = host.spawn(0, "sh", "-c", f"echo $$ >{group}/cgroup.procs; exec twin_a 60000")
        dump = host.record(ALICE, "-d", "0.7s", "--cgroup", f"/{group.name}", groups=[TEAM])
        assert dump.count("twin_a", TWIN_A) >= 20 and "twin_b" not in dump.processes
        member.send_signal(signal.SIGKILL)
    finally:
        host.close()
        wait_for(lambda: "populated 0" in (group / "cgroup.events").read_text(), "the emptying")
        group.rmdir()


def test_stat_counts_only_the_callers_own(host):
    host.start(CONFIG)
    start_marker(host)
    host.spawn(ALICE, "twin_a", 60_000)
    printed = host.run(ALICE, "wideprof", "stat", "-d", "0.5s", "--by", "process", "--json").stdout
    assert "twin_a" in printed and MARKER not in printed and "[idle]" not in printed
    (row,) = map(
        json.loads, host.run(ALICE, "wideprof", "stat", "-d", "0.5s", "--json").stdout.splitlines()
    )
    assert 0.2 < row["cpu_seconds"] < 0.6
    counted = host.run(
        ALICE,
        "wideprof",
        "stat",
        "--json",
        "-o",
        "rows",
        "--",
        "sh",
        "-c",
        "chain 300; exit 7",
        status=7,
    )
    assert json.loads((host.folder / "rows").read_text())["cpu_seconds"] == pytest.approx(
        0.3, abs=0.05
    ), counted


def test_the_daemon_keeps_few_capabilities_and_parses_without_any(host):
    host.start(CONFIG)

    def status(pid):
        return dict(
            line.split(":\t")
            for line in Path(f"/proc/{pid}/status").read_text().splitlines()
            if ":\t" in line
        )

    paranoid = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2
    for pid, is_admin in zip(host.pids(), (paranoid, False)):
        held = int(status(pid)["CapPrm"], 16)
        assert held == int(status(pid)["CapBnd"], 16) and held.bit_count() <= 10 + is_admin
        assert bool(held & 1 << 21) == is_admin, "CAP_SYS_ADMIN"
    wait_for(lambda: len(host.pids()) == 2, "the end of the first jobs")
    before = set(host.pids())
    host.start_recording(ALICE, "held")
    (parser,) = wait_for(lambda: len(new := set(host.pids()) - before) == 1 and new, "one job")
    job = status(parser)
    assert (job["Uid"].split()[1], int(job["CapPrm"], 16), job["Seccomp"]) == ("65534", 0, "2")
