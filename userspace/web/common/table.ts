// A sortable table that builds only its first rows, since there may be 100,000.

import {Child, clamp, cssPercent, html, setChildren, styled} from './dom';
import {formatCount, formatPercent} from './format';
import {UrlState} from './url_state';

export interface Column<Row> {
  title: string;
  /** `number` is aligned right, and `name` takes the room that is left. */
  kind?: 'number' | 'name' | 'muted';
  help?: string;
  cell(row: Row): Child;
  /** Numbers sort largest first, and text from A. */
  order?(row: Row): number | string;
}

const ROWS_AT_A_TIME = 100;

function sorted<Row>(rows: Row[], order: (row: Row) => number | string, sign: number): Row[] {
  return rows.map(row => ({row, key: order(row)}))
      .sort(({key: a}, {key: b}) =>
          sign * (typeof a === 'number' ? Number(b) - a : a < String(b) ? -1 : a === b ? 0 : 1))
      .map(({row}) => row);
}

/** Rows keep their order until a heading is clicked. The state's `sort` holds that choice. */
export function table<Row>(columns: Column<Row>[], rows: Row[], state?: UrlState): HTMLElement {
  const sort = state?.get('sort') ?? '';
  const reversed = sort.startsWith('-');
  const sortedBy = columns.find(column => column.title === sort.slice(Number(reversed)));
  if (sortedBy?.order) rows = sorted(rows, sortedBy.order, reversed ? -1 : 1);

  const heading = (column: Column<Row>) => {
    const chosen = column === sortedBy;
    const descending = (column.kind === 'number') !== reversed;
    const onclick = () => {
      state?.replace({sort: (chosen && !reversed ? '-' : '') + column.title});
      document.querySelector<HTMLElement>('[aria-sort] button')?.focus();
    };
    return html('th',
        {class: column.kind, title: column.help,
         'aria-sort': chosen && (descending ? 'descending' : 'ascending')},
        state && column.order ? html('button', {onclick}, column.title) : column.title);
  };
  const body = html('tbody');
  const footer = html('div', {class: 'more-rows'});
  const addRows = () => {
    for (const row of rows.slice(body.rows.length, body.rows.length + ROWS_AT_A_TIME)) {
      body.append(html('tr', {},
          ...columns.map(column => html('td', {class: column.kind}, column.cell(row)))));
    }
    if (body.rows.length === rows.length) footer.remove();
    count.textContent = `${formatCount(body.rows.length)} of ${formatCount(rows.length)} rows`;
  };
  const count = html('span');
  setChildren(footer, html('button', {onclick: addRows}, 'Show more'), count);
  const head = html('thead', {}, html('tr', {}, ...columns.map(heading)));
  const element = html('div', {class: 'table'}, html('table', {}, head, body), footer);
  addRows();
  return element;
}

export function shareCell(share: number, colour?: string): HTMLElement {
  return barCell(formatPercent(share), share, colour);
}

export function barCell(text: string, share: number, colour = 'var(--bar)'): HTMLElement {
  const bar = styled(html('b'), {width: cssPercent(clamp(share, 0, 1)), background: colour});
  return html('span', {class: 'share'}, text, html('i', {}, bar));
}
