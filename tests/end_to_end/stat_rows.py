"""Reads what `wideprof stat --json` wrote."""

import json
import re


def rows_in(result, name="rows"):
    return [json.loads(line) for line in result.files[name].splitlines()]


def only(rows, **wanted):
    (row,) = [row for row in rows if wanted.items() <= row.items()]
    return row


def total(rows, key):
    return sum(row[key] for row in rows)


def printed(result, name):
    """The last number that a workload printed as NAME=NUMBER."""
    return int(re.findall(rf"^{name}=(\d+)$", result.stdout, re.M)[-1])


# Shell functions: `start_stat NAME ARGUMENT...` writes rows to the file NAME from when it returns,
# until `stop_stats`.
STAT = """
    stats=
    start_stat() {
        name=$1; shift
        : >$name.log
        wideprof stat --json -o $name "$@" 2>>$name.log &
        stats="$stats $!"
        until grep -q '^wideprof: counting' $name.log; do
            kill -0 $! || { cat $name.log >&2; exit 1; }
            sleep 0.02
        done
    }
    stop_stats() {
        kill -TERM $stats
        for pid in $stats; do wait $pid; done
        stats=
    }
"""

# Runs a spinner for 100 ms of CPU time under a limit of 20%, in cgroup $path, and prints what the
# kernel says of that.
THROTTLED = """
    v1=$(awk '$3 == "cgroup" && $4 ~ /(^|,)cpu(,|$)/ { print $2; exit }' /proc/mounts)
    if [ -n "$v1" ]; then
        limit=cpu.cfs_quota_us
        top=$v1 ours=$(sed -En 's/^[0-9]+:([^:]*,)?cpu(,[^:]*)?://p' /proc/self/cgroup)
    else
        limit=cpu.max
        top=$(awk '$3 == "cgroup2" { print $2; exit }' /proc/mounts) ours=
        grep -qw cpu $top/cgroup.subtree_control || skip "the cpu controller is off"
    fi
    path=${ours%/}/wideprof-test-$$
    echo $path >path
    mkdir $top$path || skip "can't make a cgroup"
    trap 'rmdir $top$path' EXIT
    start_stat by_cgroup --by cgroup
    start_stat of_cgroup --cgroup $top$path
    echo 20000 >$top$path/$limit
    sh -c "echo \\$\\$ >$top$path/cgroup.procs; exec chain 100"
    sleep 0.15
    stop_stats
    tr ' ' = <$top$path/cpu.stat
"""


def expect_throttling(result):
    path = result.files["path"].decode().strip()
    if "throttled_usec" in result.stdout:
        seconds = printed(result, "throttled_usec") / 1e6
    else:
        seconds = printed(result, "throttled_time") / 1e9
    assert seconds > 0.1
    (of_cgroup,) = rows_in(result, "of_cgroup")
    assert 0.1 <= of_cgroup["cpu_seconds"] < 1.5 * printed(result, "cpu_us") / 1e6
    for row in of_cgroup, only(rows_in(result, "by_cgroup"), cgroup=path):
        assert abs(row["throttled_seconds"] - seconds) < 1e-5
        assert row["throttled_periods"] == printed(result, "nr_throttled") <= row["periods"]
