// The table of functions.

import {html} from '../common/dom';
import {baseName, formatCount, formatPercent, formatValue} from '../common/format';
import {Column, shareCell, table} from '../common/table';
import {UrlState} from '../common/url_state';
import {changeLabel, rankOf} from './change';
import {Func} from './data';
import {kindTag} from './describe';
import {FunctionRow, FunctionSums} from './function_sums';

function shareColumns({unit, whole}: FunctionSums): Column<FunctionRow>[] {
  return [
    {
      title: 'Self', kind: 'number', help: 'Samples taken in the function itself',
      order: row => row.self, cell: row => shareCell(row.self / whole),
    },
    {
      title: 'Total', kind: 'number', help: 'Samples with the function anywhere in the stack',
      order: row => row.total, cell: row => shareCell(row.total / whole),
    },
    {
      title: unit === 'nanoseconds' ? 'Self time' : 'Self value', kind: 'number',
      order: row => row.self, cell: row => formatValue(row.self, unit),
    },
    {title: 'Samples', kind: 'number', order: row => row.samples, cell: row => formatCount(row.samples)},
  ];
}

const CHANGE_COLUMNS = (['Self', 'Total'] as const).flatMap((part): Column<FunctionRow>[] => {
  const of = (row: FunctionRow) => row.change![part === 'Self' ? 'self' : 'total'];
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

export function topTable(sums: FunctionSums, state: UrlState, linkOf: (func: Func) => string): HTMLElement {
  return table([
    {
      title: 'Function', kind: 'name', order: row => row.func.name,
      cell: ({func}) => html('a', {href: linkOf(func), title: func.name}, func.name, kindTag(func)),
    },
    {
      title: 'Binary', kind: 'muted', order: row => baseName(row.func.binary),
      cell: row => baseName(row.func.binary),
    },
    ...sums.rows[0].change ? CHANGE_COLUMNS : shareColumns(sums),
  ], sums.rows, state);
}
