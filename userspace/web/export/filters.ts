// The choice of event, process, thread and time. It keeps `event`, `process`, `thread`, `from` and
// `to` (in seconds) in the URL.

import {Choice, Option} from '../common/controls';
import {html, setChildren} from '../common/dom';
import {formatAmount, formatPercent, formatValue, roundStep} from '../common/format';
import {Range, TimeChart} from '../common/time_chart';
import {facts} from '../common/tooltip';
import {UrlState} from '../common/url_state';
import {GraphData, Thread} from '../graph/data';
import {Filter, isOfEvent, Selection, Side} from '../graph/selection';

const MOST_OPTIONS = 500;
const MOST_BARS = 250;
const LEAST_SAMPLES_PER_BAR = 4;

const seconds = (ms: number) => `${ms / 1000} s`;

export class Filters {
  readonly element: HTMLElement;
  private readonly event = new Choice('Event', event => this.state.push({event}));
  private readonly process =
      new Choice('Process', process => this.state.push({process, thread: '', zoom: ''}));
  private readonly thread = new Choice('Thread', thread => this.state.push({thread}));
  private readonly range = html('button', {title: 'Clear the range', onclick: () => this.choose()});
  private readonly summary = html('span', {class: 'summary push muted'});
  private readonly chart = new TimeChart(range => this.choose(range));
  /** Those with samples. */
  private readonly events: string[];
  private shown?: {key: string, selection: Selection};

  constructor(private readonly data: GraphData, private readonly state: UrlState) {
    const sampled = data.series.filter((_, i) => data.samples.series.includes(i));
    this.events = [...new Set(sampled.map(series => series.event))];
    this.element = html('section', {},
        html('div', {class: 'row'},
            this.event.element, this.process.element, this.thread.element, this.range, this.summary),
        this.chart.element);
  }

  /** Follows the URL. Returns the same selection for as long as the choices stay the same. */
  show(): Selection {
    const key = JSON.stringify(
        ['event', 'process', 'thread', 'from', 'to'].map(name => this.state.get(name)));
    if (this.shown?.key !== key) this.shown = {key, selection: this.select()};
    return this.shown.selection;
  }

  private choose(rangeMs?: Range): void {
    const [from, to] = rangeMs?.map(ms => String(ms / 1000)) ?? ['', ''];
    this.state.push({from, to});
  }

  private select(): Selection {
    const {data, state, events} = this;
    const event = state.get('event') || events[0] || '';
    const [process, tid] = [state.get('process'), state.get('thread')];
    const inProcess = (thread: Thread) => !process || thread.process === process;
    const [from, to] = ['from', 'to'].map(key => state.getNumber(key));
    const filter: Filter = {
      event,
      threads: data.threads.map(thread => inProcess(thread) && (!tid || `${thread.tid}` === tid)),
      rangeMs: from === undefined && to === undefined ? undefined :
          [Math.round(1000 * (from ?? 0)), to === undefined ? data.durationMs : Math.round(1000 * to)],
    };
    const selection = new Selection(data, filter);
    const {now, before, series} = selection;

    const values = this.valuesOfThreads(filter);
    this.event.show(events.map(name => [name, name]), event);
    this.process.show(this.options(values, thread => [thread.process, thread.process]), process);
    this.thread.show(this.options(values, thread => inProcess(thread) && thread.tid !== 0 ?
        [`${thread.tid}`, `${thread.name} ${thread.pid}/${thread.tid}`] : undefined), tid);
    this.event.element.hidden = !!before;
    this.thread.element.hidden = !!before || data.threads.every(thread => thread.tid === 0);
    this.range.hidden = !filter.rangeMs;
    this.range.textContent = `${filter.rangeMs?.map(seconds).join(' to ')} ×`;
    const amount = ({all}: Side) => formatAmount(all.value, all.count, event, series.unit);
    setChildren(this.summary, before ? `Before: ${amount(before)}. After: ${amount(now)}` : amount(now));
    const {timeMs} = data.samples;
    this.chart.element.hidden = !!before || timeMs.every(time => time === timeMs[0]);
    if (!this.chart.element.hidden) this.showChart(filter, series.unit);
    return selection;
  }

  private valuesOfThreads({event, rangeMs: [from, to] = [-Infinity, Infinity]}: Filter): Float64Array {
    const {samples, series, threads} = this.data;
    const wanted = series.map(one => isOfEvent(this.data, one, event));
    const values = new Float64Array(threads.length);
    for (let i = 0; i < samples.thread.length; i++) {
      if (!wanted[samples.series[i]] || samples.timeMs[i] < from || samples.timeMs[i] >= to) continue;
      values[samples.thread[i]] += samples.value[i];
    }
    return values;
  }

  /** The busiest first, each with its share. */
  private options(values: Float64Array, optionOf: (thread: Thread) => Option | undefined): Option[] {
    const sums = new Map<string, {label: string, value: number}>();
    this.data.threads.forEach((thread, i) => {
      const option = values[i] ? optionOf(thread) : undefined;
      if (!option) return;
      sums.set(option[0], {label: option[1], value: values[i] + (sums.get(option[0])?.value ?? 0)});
    });
    const all = values.reduce((sum, value) => sum + value, 0);
    const busiest = [...sums].sort((a, b) => b[1].value - a[1].value).slice(0, MOST_OPTIONS);
    return [['', 'All'], ...busiest.map(
        ([key, {label, value}]): Option => [key, `${label} (${formatPercent(value / all)})`])];
  }

  private showChart(filter: Filter, unit: string): void {
    const {samples, series, durationMs} = this.data;
    const wanted = series.map(one => one.event === filter.event);
    let start = durationMs;
    let count = 0;
    for (let i = 0; i < samples.timeMs.length; i++) {
      start = Math.min(start, samples.timeMs[i]);
      if (wanted[samples.series[i]]) count++;
    }
    const bars = Math.min(MOST_BARS, Math.max(10, count / LEAST_SAMPLES_PER_BAR));
    const step = roundStep(Math.max(1, (durationMs - start) / bars));
    start -= start % step;
    const [chosen, others] = [0, 0].map(() => new Float64Array(Math.ceil((durationMs - start) / step)));
    for (let i = 0; i < samples.timeMs.length; i++) {
      if (!wanted[samples.series[i]]) continue;
      const layer = filter.threads?.[samples.thread[i]] ? chosen : others;
      layer[Math.floor((samples.timeMs[i] - start) / step)] += samples.value[i];
    }
    const ticks: [number, string][] = [];
    const between = roundStep(Math.max(1, (durationMs - start) / 12));
    for (let time = Math.ceil(start / between) * between; time < durationMs; time += between) {
      ticks.push([time, seconds(time)]);
    }
    this.chart.show({
      start, step, ticks, chosen: filter.rangeMs,
      layers: [{colour: 'var(--bar)', values: chosen}, {colour: 'var(--line)', values: others}],
      describe: bar => [
        html('strong', {}, `${seconds(start + bar * step)} to ${seconds(start + (bar + 1) * step)}`),
        facts([[filter.event, formatValue(chosen[bar], unit)]]),
        html('span', {class: 'muted'}, 'Drag to choose a range'),
      ],
    });
  }
}
