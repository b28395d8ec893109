// What a firing weighs, and how many firings before it the kernel left out.
#pragma once

#include "bpf/kernel.h"

// How many periods the event has counted since its last firing, beyond the one that was due.
WP_INLINE __u64 wp_missed_periods(struct wp_firings* firings, __u64 count, __u64 period) {
  // A late firing leaves a lag, which the next one, on time again, takes back.
  __s64 lag = firings->lag + (count - firings->last_count) - period;
  if (lag < 0 || firings->last_count == 0 || period == 0) lag = 0;
  const __u64 missed = (__u64)lag < period ? 0 : (__u64)lag / period;
  firings->last_count = count;
  firings->lag = lag - missed * period;
  return missed;
}

// When the program was skipped, the timer kept its beat. When it comes well off the beat, the CPU
// could not be interrupted, as while a hypervisor handles a fault: nothing fired, and the whole
// time went to the instruction that is sampled now. Much longer, and the machine was paused.
WP_INLINE int wp_was_timer_held_up(const struct wp_firings* firings, __u64 missed_ns) {
  enum { ON_THE_BEAT_NS = 50000, PAUSED_NS = 250000000 };
  return firings->lag > ON_THE_BEAT_NS && missed_ns < PAUSED_NS &&
         firings->last_outcome != WP_OUTCOME_IDLE;
}

struct wp_firing {
  __u64 weight;
  __u64 missed;  // firings since the last one for which the program did not run
};

WP_INLINE struct wp_firing wp_weigh_clock(struct wp_firings* firings, __u64 now_ns, __u64 period) {
  const __u64 last_period = firings->last_period;
  firings->last_period = period;
  if (period != last_period && firings->last_count != 0) {
    // A new rate restarts the timer, part of the way through a period.
    const __u64 elapsed = now_ns - firings->last_count;
    firings->last_count = now_ns;
    firings->lag = 0;
    return (struct wp_firing){elapsed < period + last_period ? elapsed : period + last_period};
  }
  const __u64 missed = wp_missed_periods(firings, now_ns, period);
  if (wp_was_timer_held_up(firings, missed * period)) {
    return (struct wp_firing){period + missed * period, 0};
  }
  return (struct wp_firing){period, missed};
}

// A multiplexed counter's count stands for the time that it waited, too. The scale is that of the
// last second or two: that of the last period would put each whole wait on a single sample.
WP_INLINE __u64 wp_scale_count(struct wp_firings* firings, const struct bpf_perf_event_value* now,
                               __u64 count) {
  enum { FRACTION_BITS = 12, WINDOW_NS = 2000000000 };
  const __s64 enabled_ns = now->enabled - firings->window_enabled_ns;
  const __s64 running_ns = now->running - firings->window_running_ns;
  if (running_ns <= 0) return count;
  if (enabled_ns > WINDOW_NS) {
    firings->window_enabled_ns += (__u64)enabled_ns / 2;
    firings->window_running_ns += (__u64)running_ns / 2;
  }
  if (enabled_ns <= running_ns) return count;
  const __u64 scale = ((__u64)enabled_ns << FRACTION_BITS) / (__u64)running_ns;
  return (count * scale + (1 << (FRACTION_BITS - 1))) >> FRACTION_BITS;
}

// A counter's sample weighs what the counter has counted since its last one. The period would not
// do: while it adapts, the kernel restarts periods half way, and on x86 reports the next one.
WP_INLINE struct wp_firing wp_weigh_counter(struct wp_firings* firings,
                                            struct bpf_perf_event_data* context, __u64 hz) {
  const __u64 period = context->sample_period;
  struct bpf_perf_event_value now;
  if (bpf_perf_prog_read_value(context, &now, sizeof now) != 0) return (struct wp_firing){period};
  if (firings->last_count == 0) {
    firings->last_running_ns = firings->window_enabled_ns = firings->window_running_ns = 0;
  }
  const __u64 counted = now.counter - firings->last_count;
  const __u64 running_ns = now.running - firings->last_running_ns;
  const __u64 due = period > firings->last_period ? period : firings->last_period;
  firings->last_count = now.counter;
  firings->last_period = period;
  firings->last_running_ns = now.running;

  __u64 missed = counted < 2 * due ? 0 : counted / due - 1;
  // An adapting period starts at 1, far below what is counted while the interrupt is on its way.
  // It aims at `hz`, which bounds the firings that there was time for.
  const __u64 turns = running_ns * hz / 1000000000;
  if (hz != 0 && missed >= turns) missed = 0;
  return (struct wp_firing){wp_scale_count(firings, &now, counted - missed * due), missed};
}

WP_INLINE void wp_account(struct wp_firings* firings, enum wp_outcome outcome, __u64 missed) {
  if (missed != 0) {
    // An idle virtual CPU is often woken late; what it missed was idle time.
    enum wp_outcome cause = WP_OUTCOME_SKIPPED;
    if (outcome == WP_OUTCOME_FILTERED && firings->last_outcome == outcome) cause = outcome;
    if (outcome == WP_OUTCOME_IDLE || firings->last_outcome == WP_OUTCOME_IDLE) {
      cause = WP_OUTCOME_IDLE;
    }
    firings->outcomes[cause] += missed;
  }
  firings->last_outcome = outcome;
  ++firings->outcomes[outcome];
}
