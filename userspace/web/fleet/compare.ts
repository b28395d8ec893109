// Two selections side by side, with real changes ranked first.

import {placeholder, Tabs} from '../common/controls';
import {html, setChildren} from '../common/dom';
import {Changes} from '../common/url_state';
import {GRAPH_VIEWS} from '../graph/panel';
import {Chosen} from './chosen';
import {basis, Context, Page} from './page';
import {SelectionBar} from './selection_bar';
import {StacksView} from './stacks_view';

/** The current time range against the one before it, or else its later half against its earlier. */
export function comparisonOverTime(context: Context): Changes {
  const [after, before] = [new Chosen(context), new Chosen(context, 'base_')];
  const {first, last} = context.meta;
  if (first === null || last === null) return {};
  const {from = first, to = last} = after.times;
  const grain = to - from >= 4 * 3600 ? 3600 : to - from >= 240 ? 60 : 1;
  const middle = Math.round((from + to) / 2 / grain) * grain;
  const times = from > first ? before.withTimes(Math.floor((2 * from - to) / grain) * grain, from) :
      {...before.withTimes(undefined, middle), ...after.withTimes(middle, after.times.to)};
  return {...before.copying(after), ...times};
}

export class ComparePage implements Page {
  readonly element: HTMLElement;
  private readonly sides: {chosen: Chosen, bar: SelectionBar, summary: HTMLElement}[];
  private readonly stacks: StacksView;
  private readonly tabs =
      new Tabs([['table', 'Changes'], ...GRAPH_VIEWS.filter(([view]) => view !== 'table')],
          view => this.context.state.push({view, zoom: '', sort: ''}));
  private readonly view = html('div');

  constructor(private readonly context: Context) {
    this.sides = (['base_', ''] as const).map(prefix => {
      const chosen = new Chosen(context, prefix);
      return {chosen, bar: new SelectionBar(context, chosen, /* withEvent= */ false), summary: html('span', {class: 'push'})};
    });
    this.stacks = new StacksView(context);
    const [before, after] = this.sides.map(side => side.chosen);
    const swap = () => context.state.push({...before.copying(after), ...after.copying(before)});
    this.element = html('div', {},
        html('div', {class: 'columns'}, ...this.sides.map(({bar, summary}, i) =>
            html('section', {class: 'card'},
                html('div', {class: 'row heading'}, html('h2', {}, i ? 'After' : 'Before'), summary),
                bar.element))),
        html('div', {class: 'toolbar row'}, this.tabs.element, this.stacks.panel.controls,
            html('span', {class: 'row push'},
                this.sides[1].bar.event.element, html('button', {onclick: swap}, 'Swap sides'))),
        this.view);
  }

  show(): void {
    const [before, after] = this.sides.map(side => side.chosen);
    this.tabs.show(this.stacks.panel.view);
    for (const {bar, summary} of this.sides) {
      bar.show();
      setChildren(summary);
    }
    if (String(before.query()) === String(after.query())) {
      this.stacks.leave();
      return setChildren(this.view, placeholder('empty', 'Both sides are the same',
          'Give one side another time, or a filter such as a version, a host or a platform.'));
    }
    setChildren(this.view, this.stacks.show(
        [...after.query(), ['compare', '1'], ...before.query('base_')],
        amounts => amounts.forEach(
            (amount, i) => setChildren(this.sides[i].summary, basis(amount, after.event)))));
  }

  leave(): void {
    this.stacks.leave();
  }
}
