"""Targets that are cgroups, as cases that this machine and the guests run alike."""

import secrets

from end_to_end.machine import Cases
from end_to_end.recording import TWIN_A

CASES = Cases()
CONTAINER = secrets.token_hex(32)  # new each time, so that no other run can have it

# How to find a hierarchy in /proc/mounts, and our place in it in /proc/self/cgroup.
_HIERARCHIES = {
    "v1": ('$3 == "cgroup" && $4 ~ /name=systemd/', "name=systemd"),
    "v2": ('$3 == "cgroup2"', ""),
}
_LAYOUTS = {"v1": ("v1",), "v2": ("v2",), "hybrid": ("v1", "v2")}


def in_cgroup(layout, leaf, target):
    """Runs twin_a below a new cgroup named `leaf`, and twin_b in a sibling, while recording.

    The recorder sees only the layout's hierarchies. `target` may use $group, the cgroup's folder,
    and $path, its path in the hierarchy.
    """
    sibling = f"{leaf}-sibling".replace(CONTAINER, CONTAINER[::-1])
    snippet = """
        tops=
        remove_cgroups() {
            for top in $tops; do
                for pid in $(find $top -name cgroup.procs | xargs cat); do
                    kill $pid && wait $pid || true
                done
                find $top -depth -type d | xargs rmdir
            done
        }
        trap remove_cgroups EXIT
    """
    for name in _LAYOUTS[layout]:
        mount, controller = _HIERARCHIES[name]
        snippet += f"""
            mount=$(awk '{mount} {{ print $2; exit }}' /proc/mounts)
            [ -n "$mount" ] || skip "no cgroup {name} hierarchy is mounted"
            ours=$(sed -n 's/^[0-9]*:{controller}://p' /proc/self/cgroup)
            path=${{ours%/}}/wideprof-test-$$/{leaf}
            group=$mount$path
            tops="$tops ${{group%/*}}"
            mkdir -p $group/child ${{group%/*}}/{sibling}
        """
    hidden = {"v1": "cgroup2", "v2": "cgroup", "hybrid": "nothing"}[layout]
    return snippet + f"""
        cat >enter <<'END'
#!/bin/sh -e
for top in $tops; do echo $$ >$top/$1/cgroup.procs; done
shift
exec "$@"
END
        cat >wideprof <<'END'
#!/bin/sh
exec unshare -m sh -ec 'for m in $hidden; do umount $m; done; exec "$@"' sh "$wideprof" "$@"
END
        chmod +x enter wideprof
        hidden=$(awk '$3 == "{hidden}" {{ print $2 }}' /proc/mounts)
        wideprof=$(workload wideprof)
        export tops hidden wideprof
        start_gated ./enter {leaf} twin_a $MS
        PATH=.:$PATH start_recording {target}
        ./enter {sibling} twin_b $((MS / 2)) &
        ./enter {leaf}/child twin_a $MS
        wait $!
        finish_gated
        stop_recording
    """


def only_the_cgroup_and_below(found):
    found.expect_chains("twin_a", TWIN_A, spins=2)
    assert "twin_b" not in found.processes()


for layout in _LAYOUTS:
    snippet = in_cgroup(layout, "job", "--cgroup $group")
    CASES.add(snippet, f"cgroup_{layout}")(only_the_cgroup_and_below)
