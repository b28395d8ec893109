// Numbers as people read them.

const GROUPED = new Intl.NumberFormat('en-US', {maximumFractionDigits: 0});

export function formatCount(count: number): string {
  return GROUPED.format(count);
}

/** "1 sample", "1,200 samples" */
export function formatCountOf(count: number, noun: string): string {
  return `${formatCount(count)} ${noun}${count === 1 ? '' : 's'}`;
}

export function formatPercent(share: number): string {
  if (share > 0 && share < 0.00005) return '<0.01%';
  return `${(100 * share).toFixed(share > 0 && share < 0.01 ? 2 : 1)}%`;
}

/** A difference of shares, in percentage points. */
export function formatPoints(change: number): string {
  const size = Math.abs(100 * change).toFixed(Math.abs(change) < 0.01 ? 2 : 1);
  return `${Number(size) === 0 ? '' : change > 0 ? '+' : '−'}${size} pt`;
}

export function formatMargin(margin: number): string {
  return `±${formatPoints(Math.max(margin, 0.0001)).slice(1)}`;
}

type Scale = [size: number, suffix: string][];
const SCALES: Record<string, Scale> = {
  nanoseconds: [
    [1, ' ns'], [1e3, ' µs'], [1e6, ' ms'], [1e9, ' s'], [60e9, ' min'], [3600e9, ' h'],
  ],
  bytes: [[1, ' B'], [1e3, ' kB'], [1e6, ' MB'], [1e9, ' GB'], [1e12, ' TB']],
  count: [[1, ''], [1e3, ' k'], [1e6, ' M'], [1e9, ' G'], [1e12, ' T']],
};

/** To three figures, in a unit that suits the size. */
export function formatValue(value: number, unit: string): string {
  if (value === 0) return '0';
  const scale = SCALES[unit === 'nanoseconds' || unit === 'bytes' ? unit : 'count'];
  const [size, suffix] = scale.filter(([size]) => size <= value).pop() ?? scale[0];
  const scaled = value / size;
  const whole = scaled >= 99.95 || (size === 1 && Number.isInteger(value));
  return (whole ? formatCount(scaled) : scaled.toFixed(scaled >= 9.995 ? 1 : 2)) + suffix;
}

/** "1.20 s of CPU time in 119 samples" */
export function formatAmount(value: number, samples: number, event: string, unit: string): string {
  const counted = formatCountOf(samples, 'sample');
  if (value === samples) return counted;
  return `${formatValue(value, unit)} of ${event === 'cpu' ? 'CPU time' : event} in ${counted}`;
}

/** The 95% bound for a share of one half, which is the least certain. */
export function formatError(samples: number): string {
  return `shares ${formatMargin(Math.min(1, 0.98 / Math.sqrt(samples)))}`;
}

export function baseName(path: string): string {
  return path.slice(path.lastIndexOf('/') + 1);
}

/** The least of 1, 2, 5, 10, 20, ... (or their tenths) that is at least `least`. */
export function roundStep(least: number): number {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find(factor => factor * power >= least) ?? 10);
}
