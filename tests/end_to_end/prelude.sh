# Comes before every snippet, after HZ and MS are set. POSIX shell and busybox's tools only.
set -eu
export XDG_CACHE_HOME="$PWD/.cache"

skip() {
  echo "$*" >&2
  exit 77
}

workload() { command -v "$1"; }

# Puts `padded` on PATH: the chain workload, followed by a hole up to that size.
pad_chain_to() {
  padding=$(mktemp -d)
  trap 'rm -r "$padding"' EXIT
  cp "$(workload chain)" "$padding/padded"
  truncate -s "$1" "$padding/padded"
  PATH=$PATH:$padding
}

record() { wideprof record -F "$HZ" "$@"; }

# Records in the background, and returns once sampling has begun.
start_recording() {
  : >record.log
  wideprof record -F "$HZ" "$@" 2>>record.log &
  recorder=$!
  until grep -q '^wideprof: recording' record.log; do
    kill -0 $recorder || {
      cat record.log >&2
      exit 1
    }
    sleep 0.02
  done
}

stop_recording() {
  kill -INT $recorder
  stopped=0
  wait $recorder || stopped=$?
  cat record.log >&2
  return $stopped
}

# Starts a workload as $gated, and returns once it waits at its gate.
start_gated() {
  rm -f gate
  mkfifo gate
  GATE=gate "$@" &
  gated=$!
  exec 4>gate
}

# Lets it go on, and waits for its end.
finish_gated() {
  echo >&4
  exec 4>&-
  wait $gated
}

with_descendants() {
  echo "$1"
  for child in $(cat /proc/"$1"/task/*/children 2>/dev/null); do with_descendants "$child"; done
}

# Prints cpus=N, and memory_kb=N for the recorder: what its processes have resident, plus its BPF
# objects and perf buffers. A mapped BPF map counts once.
print_memory() {
  echo "cpus=$(grep -c '^cpu[0-9]' /proc/stat)"
  for pid in $(with_descendants $recorder); do
    cat /proc/"$pid"/smaps /proc/"$pid"/fdinfo/* 2>/dev/null || true
  done | awk '
    /^[0-9a-f]+-/ { counted = /bpf-map/ ? "" : /perf_event/ ? "Size:" : "Rss:" }
    $1 == counted { kb += $2 }
    $1 == "memlock:" { kb += $2 / 1024 }
    END { printf "memory_kb=%d\n", kb }'
}
