// Each function's own samples, and those with it anywhere in the stack.

import {placeholder} from '../common/controls';
import {html} from '../common/dom';
import {baseName, formatCount, formatPercent, formatValue} from '../common/format';
import {Column, shareCell, table} from '../common/table';
import {UrlState} from '../common/url_state';
import {Change, changeLabel, changeOf, rankOf} from './change';
import {Func, Kind} from './data';
import {kindTag} from './describe';
import {Selection, Side, Sum} from './selection';

function sumByFunc({data}: Selection, side: Side): {self: Sum[], total: Sum[]} {
  const {count, frame, firstStack, endStack, leaf} = data.stacks;
  const [self, total] = [0, 0].map(() => data.funcs.map(() => new Sum()));
  for (let stack = 0; stack < count; stack++) {
    side.add(stack, stack + 1, self[data.frames.func[frame[leaf[stack]]]]);
  }
  // A recursive call's stacks lie within those of the call above it, which has counted them.
  const countedUntil = new Int32Array(data.funcs.length);
  for (let node = 1; node < frame.length; node++) {
    const func = data.frames.func[frame[node]];
    if (firstStack[node] < countedUntil[func]) continue;
    side.add(firstStack[node], countedUntil[func] = endStack[node], total[func]);
  }
  return {self, total};
}

interface Row {
  id: number;
  func: Func;
  self: Sum;
  total: Sum;
  selfChange?: Change;
  totalChange?: Change;
}

export class TopTable {
  private readonly rows: Row[];

  constructor(private readonly selection: Selection) {
    const now = sumByFunc(selection, selection.now);
    const before = selection.before && sumByFunc(selection, selection.before);
    const of = (side: Side) => side === selection.now ? now : before!;
    this.rows = selection.data.funcs.flatMap((func, id) => {
      // A process or a mark is listed only for samples that have no frames.
      const part = func.kind < Kind.Process ? 'total' : 'self';
      if (!now[part][id].count && !before?.[part][id].count) return [];
      return {
        id, func, self: now.self[id], total: now[part][id],
        selfChange: changeOf(selection, side => of(side).self[id]),
        totalChange: changeOf(selection, side => of(side)[part][id]),
      };
    });
    this.rows.sort(before ? (a, b) => rankOf(b.selfChange!) - rankOf(a.selfChange!) :
                            (a, b) => b.self.value - a.self.value || b.total.value - a.total.value);
  }

  render(state: UrlState, linkOf: (func: Func) => string, matches?: Uint8Array): HTMLElement {
    const rows = matches ? this.rows.filter(row => matches[row.id]) : this.rows;
    if (rows.length === 0) return placeholder('empty', 'No function matches the search');
    return table([
      {
        title: 'Function', kind: 'name', order: row => row.func.name,
        cell: ({func}) => html('a', {href: linkOf(func), title: func.name}, func.name, kindTag(func)),
      },
      {
        title: 'Binary', kind: 'muted', order: row => baseName(row.func.binary),
        cell: row => baseName(row.func.binary),
      },
      ...this.selection.before ? CHANGE_COLUMNS : this.shareColumns(),
    ], rows, state);
  }

  private shareColumns(): Column<Row>[] {
    const {now, series} = this.selection;
    return [
      {
        title: 'Self', kind: 'number', help: 'Samples taken in the function itself',
        order: row => row.self.value, cell: row => shareCell(now.shareOf(row.self)),
      },
      {
        title: 'Total', kind: 'number', help: 'Samples with the function anywhere in the stack',
        order: row => row.total.value, cell: row => shareCell(now.shareOf(row.total)),
      },
      {
        title: series.unit === 'nanoseconds' ? 'Self time' : 'Self value', kind: 'number',
        order: row => row.self.value, cell: row => formatValue(row.self.value, series.unit),
      },
      {
        title: 'Samples', kind: 'number',
        order: row => row.self.count, cell: row => formatCount(row.self.count),
      },
    ];
  }
}

const CHANGE_COLUMNS = (['Self', 'Total'] as const).flatMap((part): Column<Row>[] => {
  const of = (row: Row) => (part === 'Self' ? row.selfChange : row.totalChange)!;
  return [
    {
      title: `${part} before`, kind: 'number',
      order: row => of(row).before, cell: row => formatPercent(of(row).before),
    },
    {
      title: `${part} after`, kind: 'number',
      order: row => of(row).now, cell: row => formatPercent(of(row).now),
    },
    {
      title: `${part} change`, kind: 'number',
      order: row => rankOf(of(row)), cell: row => changeLabel(of(row)),
    },
  ];
});
