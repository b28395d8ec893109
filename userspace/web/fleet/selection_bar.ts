// The controls of one selection: event, time and filters.

import {Choice, Option} from '../common/controls';
import {Child, html, setChildren} from '../common/dom';
import {apiUrl, Breakdown, getJson} from './api';
import {Chosen, RANGE_OPTIONS, splitFilter} from './chosen';
import {Context, orNone} from './page';
import {formatSpan} from './times';

/** A button that opens a small form beneath it. */
function dropDown(label: string, onOpen: () => void, onSubmit: () => void, ...fields: Child[]) {
  const close = () => void (element.open = false);
  const onsubmit = (event: Event) => {
    event.preventDefault();
    close();
    onSubmit();
  };
  const element: HTMLDetailsElement = html('details', {
    class: 'drop-down',
    ontoggle: () => element.open && onOpen(),
    onkeydown: (event: KeyboardEvent) => event.key === 'Escape' && close(),
  }, html('summary', {}, label), html('form', {class: 'row', onsubmit},
      ...fields, html('button', {class: 'primary'}, 'Apply')));
  addEventListener('pointerdown', event => element.contains(event.target as Node) || close());
  return element;
}

function asLocalInput(time: number): string {
  const offset = 60 * new Date(1000 * time).getTimezoneOffset();
  return new Date(1000 * Math.round(time - offset)).toISOString().slice(0, 19);
}

export class SelectionBar {
  readonly element: HTMLElement;
  /** In the bar only if `withEvent`. Otherwise the page may put it elsewhere. */
  readonly event = new Choice('Event', event => this.context.state.push({event}));
  private readonly time =
      new Choice('Time', range => this.context.state.push(this.chosen.withRange(range)));
  private readonly campaign = new Choice('Campaign',
      name => this.context.state.push({[`${this.chosen.prefix}campaign`]: name}));
  private readonly chips = html('span', {class: 'chips'});

  constructor(private readonly context: Context, private readonly chosen: Chosen, withEvent = true) {
    this.element = html('div', {class: 'selection row'}, withEvent && this.event.element,
        this.campaign.element, this.time.element, this.timesForm(), this.chips, this.filterForm());
  }

  show(): void {
    const {chosen, context: {meta, state}} = this;
    this.event.show(meta.events.map(({name}) => [name, name]), chosen.event);
    this.campaign.show([['', 'none'], ...meta.campaigns.map((name): Option => [name, name])], chosen.campaign);
    this.campaign.element.hidden = meta.campaigns.length === 0;
    const own: Option[] =
        chosen.range === undefined ? [['own', formatSpan(chosen.times.from, chosen.times.to)]] : [];
    this.time.show([...own, ...RANGE_OPTIONS], chosen.range ?? 'own');
    setChildren(this.chips, ...chosen.filters.map(filter => {
      const {dimension, negated, value} = splitFilter(filter);
      const onclick = () =>
          state.push(chosen.withFilters(chosen.filters.filter(other => other !== filter)));
      return html('button', {class: 'chip', title: `Remove ${filter}`, onclick},
          html('span', {class: 'muted'}, `${dimension} ${negated ? '≠' : '='} `), orNone(value));
    }));
  }

  private timesForm(): HTMLElement {
    const {chosen, context: {meta, state}} = this;
    const inputs = ['From', 'To'].map(
        label => html('input', {type: 'datetime-local', step: 1, required: true, 'aria-label': label}));
    const onOpen = () => {
      inputs[0].value = asLocalInput(chosen.times.from ?? meta.first ?? 0);
      inputs[1].value = asLocalInput(chosen.times.to ?? (meta.last ?? 0) + 1);
    };
    const onSubmit = () => state.push(chosen.withTimes(
        ...inputs.map(input => Date.parse(input.value) / 1000).sort((a, b) => a - b)));
    return dropDown('Exact times', onOpen, onSubmit, inputs[0], 'to', inputs[1]);
  }

  private filterForm(): HTMLElement {
    const {chosen, context: {meta, state}} = this;
    const values = html('datalist', {id: `${chosen.prefix}values`});
    const value = html('input', {list: values.id, 'aria-label': 'Value', placeholder: 'value'});
    const operator = html('select', {'aria-label': 'Operator'},
        html('option', {value: '='}, 'is'), html('option', {value: '!='}, 'is not'));
    const suggest = async () => {
      const by = dimension.value;
      value.value = '';
      setChildren(values);
      const others = chosen.query().filter(
          ([name, filter]) => name !== 'filter' || splitFilter(filter).dimension !== by);
      // A value can still be typed if this fails.
      const found = await getJson<Breakdown>(apiUrl('breakdown', [...others, ['by', by === 'stack' ? 'function' : by]])).catch(() => {});
      if (by !== dimension.value || !found) return;
      setChildren(values, ...found.rows.map(row => html('option', {value: row.key})));
    };
    const dimension: HTMLSelectElement = html('select', {'aria-label': 'Dimension', onchange: suggest},
        ...meta.dimensions.map(name => html('option', {value: name}, name)),
        html('option', {value: 'stack'}, 'stack (any function in it)'));
    const onSubmit = () => state.push(
        chosen.withFilters([...chosen.filters, dimension.value + operator.value + value.value]));
    return dropDown('+ Filter', suggest, onSubmit, dimension, operator, value, values);
  }
}
