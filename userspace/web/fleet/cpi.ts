// Cycles per instruction, by application and platform.

import {placeholder} from '../common/controls';
import {Child, html} from '../common/dom';
import {formatCountOf, formatValue} from '../common/format';
import {barCell, table} from '../common/table';
import {apiUrl, CpiRow} from './api';
import {Chosen} from './chosen';
import {Loader} from './loader';
import {Context, FRESH_VIEW, orNone, Page} from './page';
import {SelectionBar} from './selection_bar';

export class CpiPage implements Page {
  readonly element: HTMLElement;
  private readonly chosen: Chosen;
  private readonly bar: SelectionBar;
  private readonly loader = new Loader<{rows: CpiRow[]}>();

  constructor(private readonly context: Context) {
    this.chosen = new Chosen(context);
    this.bar = new SelectionBar(context, this.chosen, /* withEvent= */ false);
    this.element = html('div', {class: 'long-bars'}, this.bar.element, this.loader.element);
  }

  show(): void {
    this.bar.show();
    this.loader.show(apiUrl('cpi', this.chosen.query()), ({rows}) => this.render(rows));
  }

  leave(): void {
    this.loader.clear();
  }

  private render(rows: CpiRow[]): Child[] {
    const {state} = this.context;
    const highest = Math.max(...rows.map(row => row.cpi ?? 0));
    if (!(highest > 0)) {
      return [placeholder('empty', 'No cycles or instructions were counted',
          'CPI needs hardware counters, which many virtual machines lack. wideprof doctor tells ' +
          'whether a host has them. To count by application, set counters = "cgroup" in its daemon.')];
    }
    const linkOf = ({service, platform}: CpiRow) => state.link({
      ...FRESH_VIEW, page: '', view: 'flame',
      ...this.chosen.withFilters([...this.chosen.filters, ...service !== '[whole host]' ? [`service=${service}`] : [], `platform=${platform}`]),
    });
    const counted = (count: number | null) => count === null ? '–' : formatValue(count, 'count');
    return [
      html('p', {class: 'muted'}, 'Cycles per instruction. A higher figure means more waiting, most often for memory.'),
      table<CpiRow>([
        {
          title: 'Service', kind: 'name', order: row => row.service,
          cell: row => html('a', {href: linkOf(row)}, orNone(row.service)),
        },
        {title: 'Platform', order: row => row.platform, cell: row => `${orNone(row.platform)} ${row.core_type}`.trim()},
        {
          title: 'CPI', kind: 'number', order: row => row.cpi ?? -1,
          cell: ({cpi}) => cpi === null ? 'unavailable' : barCell(cpi.toFixed(2), cpi / highest),
        },
        {
          title: 'Error', kind: 'number', help: 'With 95% confidence',
          cell: ({error}) => html('span', {class: 'muted'}, error === null ? '–' : `±${error.toFixed(2)}`),
        },
        {title: 'Cycles', kind: 'number', order: row => row.cycles ?? -1, cell: row => counted(row.cycles)},
        {
          title: 'Instructions', kind: 'number',
          order: row => row.instructions ?? -1, cell: row => counted(row.instructions),
        },
        {
          title: 'Rests on', kind: 'number',
          cell: row => row.cpi === null ? '–' : row.sampled ? formatCountOf(row.samples, 'sample') : formatCountOf(row.windows, 'window'),
        },
      ], rows, state),
    ];
  }
}
