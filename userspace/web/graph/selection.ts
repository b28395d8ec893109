// The chosen samples of a profile, summed by stack.

import {Range} from '../common/time_chart';
import {GraphData, Series} from './data';

export interface Filter {
  event: string;
  /** For each thread, whether it is kept. All are, by default. */
  threads?: boolean[];
  rangeMs?: Range;
}

/** A comparison has samples of one event only, which its sides may call by different names. */
export function isOfEvent(data: GraphData, series: Series, event: string): boolean {
  return series.event === event || data.series.some(one => one.baseline);
}

/** What some samples add up to. */
export class Sum {
  value = 0;
  count = 0;
  /** Of each sample's value, for the sampling error. */
  squares = 0;
}

/** Running sums over the stacks, for one side of a comparison. */
export class Side {
  readonly value: Float64Array;
  private readonly count: Float64Array;
  private readonly squares: Float64Array;
  readonly all = new Sum();

  constructor(data: GraphData, filter: Filter, baseline: boolean) {
    const size = data.stacks.count + 1;
    const sums = [0, 0, 0].map(() => new Float64Array(size));
    const [value, count, squares] = [this.value, this.count, this.squares] = sums;
    const wanted = data.series.map(one => one.baseline === baseline && isOfEvent(data, one, filter.event));
    const [from, to] = filter.rangeMs ?? [-Infinity, Infinity];
    const {samples} = data;
    for (let i = 0; i < samples.stack.length; i++) {
      if (!wanted[samples.series[i]] || samples.timeMs[i] < from || samples.timeMs[i] >= to) continue;
      if (filter.threads && !filter.threads[samples.thread[i]]) continue;
      const after = samples.stack[i] + 1;
      value[after] += samples.value[i];
      count[after] += samples.count[i];
      squares[after] += samples.value[i] ** 2 / (samples.count[i] || 1);
    }
    for (const sum of sums) for (let i = 1; i < size; i++) sum[i] += sum[i - 1];
    this.add(0, size - 1, this.all);
  }

  add(firstStack: number, endStack: number, sum: Sum): void {
    sum.value += this.value[endStack] - this.value[firstStack];
    sum.count += this.count[endStack] - this.count[firstStack];
    sum.squares += this.squares[endStack] - this.squares[firstStack];
  }

  shareOf(sum: Sum): number {
    return sum.value / (this.all.value || 1);
  }
}

export class Selection {
  readonly series: Series;
  readonly now: Side;
  /** Only in a comparison. */
  readonly before?: Side;
  /** Running sums of the room that stacks take. A comparison gives each side half. */
  readonly room: Float64Array;

  constructor(readonly data: GraphData, filter: Filter) {
    this.series = data.series.find(one => one.event === filter.event) ??
        {baseline: false, event: filter.event, unit: 'count'};
    const now = this.now = new Side(data, filter, false);
    this.room = now.value;
    if (!data.series.some(one => one.baseline)) return;
    const before = this.before = new Side(data, filter, true);
    this.room = now.value.map(
        (value, i) => value / (now.all.value || 1) + before.value[i] / (before.all.value || 1));
  }

  get empty(): boolean {
    return this.room[this.room.length - 1] === 0;
  }
}
