// A selection of samples as the URL holds it: `event`, `campaign`, `filter`, and `range` or
// `from` and `to`. The baseline of a comparison has the same keys after "base_", but shares the event.

import {Option} from '../common/controls';
import {Changes} from '../common/url_state';
import {Query} from './api';
import {Context} from './page';

const HOUR = 3600;
const RANGES: [key: string, label: string, seconds: number][] = [
  ['15m', 'Latest 15 minutes', HOUR / 4], ['1h', 'Latest hour', HOUR],
  ['6h', 'Latest 6 hours', 6 * HOUR], ['', 'Latest 24 hours', 24 * HOUR],
  ['7d', 'Latest 7 days', 7 * 24 * HOUR], ['30d', 'Latest 30 days', 30 * 24 * HOUR],
  ['all', 'All time', Infinity],
];
export const RANGE_OPTIONS = RANGES.map(([key, label]): Option => [key, label]);

export function splitFilter(filter: string): {dimension: string, negated: boolean, value: string} {
  const [, dimension, not, value] = /^(.*?)(!?)=(.*)$/s.exec(filter) ?? ['', filter, '', ''];
  return {dimension, negated: !!not, value};
}

export class Chosen {
  constructor(private readonly context: Context, readonly prefix: '' | 'base_' = '') {}

  get event(): string {
    const names = this.context.meta.events.map(event => event.name);
    return this.context.state.get('event') || (names.includes('cpu') ? 'cpu' : names[0] ?? 'cpu');
  }

  get filters(): string[] {
    return this.context.state.getAll(`${this.prefix}filter`);
  }

  get campaign(): string {
    return this.context.state.get(`${this.prefix}campaign`);
  }

  /** The key of a preset; undefined where the URL has times of its own. */
  get range(): string | undefined {
    const {state} = this.context;
    const own = state.get(`${this.prefix}from`) || state.get(`${this.prefix}to`);
    return own ? undefined : state.get(`${this.prefix}range`);
  }

  /** Presets end at the newest sample. Long ones begin on the hour, which roll-ups answer. */
  get times(): {from?: number, to?: number} {
    const {state, meta: {first, last}} = this.context;
    if (this.range === undefined) {
      return {from: state.getNumber(`${this.prefix}from`), to: state.getNumber(`${this.prefix}to`)};
    }
    const seconds = RANGES.find(([key]) => key === this.range)?.[2] ?? Infinity;
    if (first === null || last === null || last - seconds <= first) return {};
    const grain = seconds > HOUR ? HOUR : 60;
    return {from: Math.floor((last - seconds) / grain) * grain};
  }

  /** For the API. `prefix` goes before each name but the event's. */
  query(prefix = ''): Query {
    const query: Query = prefix ? [] : [['event', this.event]];
    if (this.campaign) query.push([`${prefix}campaign`, this.campaign]);
    for (const [name, time] of Object.entries(this.times)) {
      if (time !== undefined) query.push([prefix + name, String(time)]);
    }
    return [...query, ...this.filters.map((filter): [string, string] => [`${prefix}filter`, filter])];
  }

  withFilters(filters: string[]): Changes {
    return {[`${this.prefix}filter`]: [...new Set(filters)]};
  }

  withRange(range: string): Changes {
    return {...this.withTimes(), [`${this.prefix}range`]: range};
  }

  withTimes(from?: number, to?: number): Changes {
    const {prefix} = this;
    return {[`${prefix}from`]: `${from ?? ''}`, [`${prefix}to`]: `${to ?? ''}`, [`${prefix}range`]: ''};
  }

  /** Makes this selection the same as another. */
  copying(other: Chosen): Changes {
    return Object.fromEntries(['campaign', 'filter', 'range', 'from', 'to'].map(
        key => [this.prefix + key, this.context.state.getAll(other.prefix + key)]));
  }
}
