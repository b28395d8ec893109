// Stacked bars over time, on which a range is chosen by dragging or with the arrow keys.

import {Child, clamp, cssPercent, html, setChildren, styled, svg} from './dom';
import {hideTooltip, showTooltip} from './tooltip';

export type Range = [from: number, to: number];

export interface Bars {
  start: number;
  step: number;
  /** Bottom first. All have the same number of values. */
  layers: {colour: string, values: ArrayLike<number>}[];
  ticks: [time: number, label: string][];
  /** Lines across the chart, given the highest bar. The highest line is the chart's top. */
  levels?(highest: number): [value: number, label: string][];
  describe(bar: number): Child[];
  chosen?: Range;
}

const BAR_WIDTH = 0.88;

export class TimeChart {
  readonly element: HTMLElement;
  private readonly picture = html('div');
  private readonly brush = html('div', {class: 'brush', hidden: true});
  private readonly axis = html('div', {class: 'axis'});
  private bars!: Bars;
  /** The bars where a choice began and where it is now. */
  private anchor: number | undefined;
  private cursor = 0;

  /** `onChoose` gets nothing when the range is cleared. */
  constructor(private readonly onChoose: (range?: Range) => void) {
    const plot = html('div', {
      class: 'plot', tabindex: 0, role: 'application',
      'aria-label': 'Time. Arrows move, Shift and arrows extend, Enter chooses, Escape clears',
      onpointerdown: (event: PointerEvent) => {
        plot.setPointerCapture(event.pointerId);
        this.anchor = this.barAt(event);
      },
      onpointermove: (event: PointerEvent) => this.moveTo(this.barAt(event), event.clientY),
      onpointerup: (event: PointerEvent) => {
        this.cursor = this.barAt(event);
        if (this.anchor !== undefined) this.choose(this.anchor !== this.cursor);
      },
      onpointerleave: () => this.rest(),
      onblur: () => this.rest(),
      onkeydown: (event: KeyboardEvent) => this.onKey(event),
    }, this.picture, this.brush);
    this.element = html('div', {class: 'time-chart'}, plot, this.axis);
  }

  show(bars: Bars): void {
    this.bars = bars;
    const {count} = this;
    const highest = Math.max(...Array.from({length: count},
        (_, bar) => bars.layers.reduce((sum, layer) => sum + layer.values[bar], 0))) || 1;
    const levels = bars.levels?.(highest) ?? [];
    const top = Math.max(highest, ...levels.map(([value]) => value));
    const stacked = new Float64Array(count);
    const paths = bars.layers.map(({colour, values}) => {
      const shapes = Array.from(values, (value, bar) => {
        // Browsers clip coordinates that are as large as nanoseconds get.
        const height = 100 * value / top;
        stacked[bar] += height;
        return value ? `M${bar} ${stacked[bar]}h${BAR_WIDTH}v${-height}h${-BAR_WIDTH}z` : '';
      });
      return styled(svg('path', {d: shapes.join('')}), {fill: colour});
    });
    const shade = (from: number, to: number) => styled(html('div', {class: 'shade'}),
        {left: cssPercent(from), width: cssPercent(to - from)});
    const [from, to] = bars.chosen?.map(time => clamp(this.shareOf(time), 0, 1)) ?? [];
    setChildren(this.picture,
        ...levels.map(([value, label]) => styled(
            html('div', {class: 'level'}, html('span', {}, label)),
            {bottom: cssPercent(value / top)})),
        svg('svg', {viewBox: `0 0 ${count} 100`, preserveAspectRatio: 'none'}, ...paths),
        ...bars.chosen ? [shade(0, from), shade(to, 1)] : []);
    setChildren(this.axis, ...bars.ticks.filter(([time]) => this.shareOf(time) < 0.97).map(
        ([time, label]) => styled(html('span', {}, label), {left: cssPercent(this.shareOf(time))})));
  }

  private get count(): number {
    return this.bars.layers[0].values.length;
  }

  private shareOf(time: number): number {
    return (time - this.bars.start) / (this.bars.step * this.count);
  }

  private barAt(event: PointerEvent): number {
    const {left, width} = this.picture.getBoundingClientRect();
    return clamp(Math.floor((event.clientX - left) / width * this.count), 0, this.count - 1);
  }

  private brushed(): Range {
    const ends = [this.anchor ?? this.cursor, this.cursor];
    return [Math.min(...ends), Math.max(...ends) + 1];
  }

  private moveTo(bar: number, y: number): void {
    this.cursor = clamp(bar, 0, this.count - 1);
    const [from, to] = this.brushed().map(edge => edge / this.count);
    styled(this.brush, {left: cssPercent(from), width: cssPercent(to - from)}).hidden = false;
    const {left, width} = this.picture.getBoundingClientRect();
    showTooltip(left + width * (this.cursor + 1) / this.count, y, this.bars.describe(this.cursor));
  }

  private rest(): void {
    this.anchor = undefined;
    this.brush.hidden = true;
    hideTooltip();
  }

  private choose(anything: boolean): void {
    const [from, to] = this.brushed().map(edge => this.bars.start + edge * this.bars.step);
    this.rest();
    this.onChoose(anything ? [from, to] : undefined);
  }

  private onKey(event: KeyboardEvent): void {
    const moves: Record<string, number> = {
      ArrowLeft: -1, ArrowRight: 1, PageUp: -10, PageDown: 10, Home: -this.count, End: this.count,
    };
    if (event.altKey) return;
    if (event.key in moves) {
      this.anchor = event.shiftKey ? this.anchor ?? this.cursor : undefined;
      this.moveTo(this.cursor + moves[event.key], this.picture.getBoundingClientRect().bottom);
    } else if (event.key === 'Enter' || event.key === 'Escape') {
      this.choose(event.key === 'Enter');
    } else {
      return;
    }
    event.preventDefault();
  }
}
