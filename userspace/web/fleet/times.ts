// Moments in the reader's own time zone. All are in Unix seconds.

const DAY = 86400;
const TICK_STEPS =
    [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200];

function format(time: number, options: Intl.DateTimeFormatOptions): string {
  return new Date(1000 * time).toLocaleString('en-GB', options);
}

const formatDay = (time: number) => format(time, {day: 'numeric', month: 'short'});
const formatClock = (time: number) => format(time, {timeStyle: time % 60 ? 'medium' : 'short'});

export function formatMoment(time: number): string {
  return `${formatDay(time)} ${formatClock(Math.floor(time))}`;
}

export function formatSpan(from?: number, to?: number): string {
  if (from === undefined) return to === undefined ? 'All time' : `Until ${formatMoment(to)}`;
  if (to === undefined) return `From ${formatMoment(from)}`;
  const sameDay = formatDay(from) === formatDay(to);
  return `${formatMoment(from)} – ${sameDay ? formatClock(to) : formatMoment(to)}`;
}

export function formatAge(seconds: number): string {
  const [size, unit] = ([[DAY, 'd'], [3600, 'h'], [60, 'min']] as const)
      .find(([size]) => seconds >= 2 * size) ?? [1, 's'];
  return `${Math.max(0, Math.floor(seconds / size))} ${unit} ago`;
}

/** About ten round moments. Midnights and the first one name their day. */
export function timeTicks(from: number, to: number): [number, string][] {
  const least = (to - from) / 10;
  const step = TICK_STEPS.find(step => step >= least) ?? DAY * Math.ceil(least / DAY);
  const offset = -60 * new Date(1000 * from).getTimezoneOffset();
  const ticks: [number, string][] = [];
  for (let time = Math.ceil((from + offset) / step) * step - offset; time < to; time += step) {
    const label = ticks.length === 0 ? formatMoment : formatClock;
    ticks.push([time, (time + offset) % DAY === 0 ? formatDay(time) : label(time)]);
  }
  return ticks;
}
