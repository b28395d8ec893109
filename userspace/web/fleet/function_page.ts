// One function in a selection, or in both of a comparison: its source lines, callers and callees.

import {placeholder} from '../common/controls';
import {Child, cssPercent, html, setChildren, styled} from '../common/dom';
import {baseName, formatPercent} from '../common/format';
import {shareCell, table} from '../common/table';
import {UrlState} from '../common/url_state';
import {apiUrl, FunctionDetail, Source} from './api';
import {Chosen} from './chosen';
import {Loader} from './loader';
import {basis, Context, FRESH_VIEW, functionLink, Page} from './page';
import {SelectionBar} from './selection_bar';

function listing(state: UrlState, source: Source, whole: number, id: string): HTMLElement {
  const hottest = Math.max(...source.lines.map(line => line.total));
  const rows = source.lines.map(({line, self, total, text}, i) => {
    const address = `${id}${line}`;
    const classes = [
      total === hottest && 'hottest', address === state.get('line') && 'chosen',
      i > 0 && line > source.lines[i - 1].line + 1 && 'after-gap',
    ];
    return styled(html('tr', {class: classes.filter(Boolean).join(' ')},
        ...[self, total].map(value => html('td', {class: 'number'}, value > 0 && formatPercent(value / whole))),
        html('td', {class: 'number line'}, html('a', {href: state.link({line: address})}, `${line}`)),
        html('td', {class: 'code'}, text)), {'--heat': cssPercent(0.45 * total / Math.max(hottest, 0.05 * whole))});
  });
  const head = html('tr', {}, ...['Self', 'Total', 'Line'].map(title => html('th', {class: 'number'}, title)),
      html('th', {class: 'file', title: `Build ${source.build_id} of ${source.binary}`}, source.file));
  return html('div', {class: 'source'},
      source.missing && html('div', {class: 'notices'}, source.missing),
      rows.length > 0 && html('div', {class: 'table'}, html('table', {}, html('thead', {}, head), html('tbody', {}, ...rows))));
}

function calls(state: UrlState, title: string, rows: FunctionDetail['callers'], whole: number): Child {
  return rows.length > 0 && table([
    {
      title, kind: 'name',
      cell: ({name}) => html('a', {href: functionLink(state, name), title: name}, name),
    },
    {title: 'Share', kind: 'number', cell: row => shareCell(row.value / whole)},
  ], rows);
}

/** One selection's half of the page. */
class Side {
  readonly element: HTMLElement;
  readonly loader = new Loader<FunctionDetail>();
  readonly bar: SelectionBar;
  private readonly heading = html('h2');

  constructor(private readonly context: Context, private readonly chosen: Chosen) {
    this.bar = new SelectionBar(context, chosen, /* withEvent= */ false);
    this.element = html('section', {}, this.heading, this.bar.element, this.loader.element);
  }

  show(name: string, heading: string): void {
    this.bar.show();
    this.heading.textContent = heading;
    this.loader.show(apiUrl('function', [...this.chosen.query(), ['name', name]]), found => {
      queueMicrotask(() => this.reveal());
      return this.render(found);
    });
  }

  private reveal(): void {
    const wanted = this.context.state.get('line') ? '.chosen' : !this.chosen.prefix && '.hottest';
    if (wanted) this.element.querySelector(wanted)?.scrollIntoView({block: 'nearest'});
  }

  private render(found: FunctionDetail): Child[] {
    const {state} = this.context;
    if (found.total === 0) {
      return [placeholder('empty', 'No samples', 'This function is in no stack of this selection.')];
    }
    const figure = (label: string, value: number) =>
        html('span', {}, html('b', {}, formatPercent(value / found.value)), ` ${label}`);
    const sources = found.sources.map((source, i) =>
        listing(state, source, found.value, `${this.chosen.prefix}${i ? `${i}:` : ''}`));
    return [
      html('div', {class: 'figures row'}, figure('self', found.self), figure('total', found.total),
          html('span', {class: 'muted', title: found.binary}, baseName(found.binary)),
          basis(found, this.chosen.event)),
      html('div', {class: 'detail'},
          html('div', {}, ...sources, sources.length === 0 && placeholder('empty', 'No source lines',
              'The symbol store has no debug info for this binary. Add its debug file with ' +
              'wideprof symbols add, and these samples gain lines.')),
          html('div', {class: 'calls'}, calls(state, 'Callers', found.callers, found.value),
              calls(state, 'Callees', found.callees, found.value))),
    ];
  }
}

export class FunctionPage implements Page {
  private readonly heading = html('div', {class: 'row heading'});
  private readonly columns = html('div', {class: 'columns'});
  readonly element = html('div', {class: 'function'}, this.heading, this.columns);
  private readonly before: Side;
  private readonly after: Side;

  constructor(private readonly context: Context) {
    this.before = new Side(context, new Chosen(context, 'base_'));
    this.after = new Side(context, new Chosen(context));
  }

  show(): void {
    const {state} = this.context;
    const [name, compare] = [state.get('name'), !!state.get('compare')];
    const href = state.link(
        {...FRESH_VIEW, page: compare ? 'compare' : '', compare: '', view: 'flame', search: `"${name}"`});
    setChildren(this.heading, html('h1', {}, name),
        html('a', {href, class: 'push'}, 'Show in the flame graph'), this.after.bar.event.element);
    setChildren(this.columns, compare && this.before.element, this.after.element);
    if (compare) this.before.show(name, 'Before');
    this.after.show(name, compare ? 'After' : '');
  }

  leave(): void {
    this.before.loader.clear();
    this.after.loader.clear();
  }
}
