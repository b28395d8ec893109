// The SQL console. A query that has been run is in the URL, as `sql`.

import {Choice, messageOf, placeholder} from '../common/controls';
import {Child, html, setChildren} from '../common/dom';
import {formatCountOf} from '../common/format';
import {Column, table} from '../common/table';
import {apiUrl, QueryResult, request} from './api';
import {Loader} from './loader';
import {Context, Page} from './page';

const FIRST_QUERY = `SELECT service, sum(value) / 1e9 AS cpu_seconds, sum(count) AS samples
FROM totals
WHERE event = 'cpu'
GROUP BY service
ORDER BY cpu_seconds DESC`;

/** A whole number that a double would round is kept as its digits. */
function parseExactly(json: string): QueryResult {
  return JSON.parse(json, (_, value, context?: {source?: string}) =>
      typeof value === 'number' && Math.abs(value) >= 2 ** 53 ? context?.source ?? value : value);
}

function cellOf(value: unknown): Child {
  if (value === null) return html('span', {class: 'muted'}, 'NULL');
  return typeof value === 'object' ? JSON.stringify(value) : String(value);
}

export class SqlPage implements Page {
  readonly element: HTMLElement;
  private readonly loader = new Loader<QueryResult>(
      async (sql, signal) => parseExactly(await (await request(apiUrl('query'), signal, {sql})).text()));
  private readonly editor = html('textarea', {
    rows: 8, spellcheck: 'false', 'aria-label': 'SQL',
    onkeydown: (event: KeyboardEvent) =>
        event.key === 'Enter' && (event.ctrlKey || event.metaKey) && this.run(),
  });
  private readonly examples = new Choice('Named query', name => {
    this.editor.value = this.context.meta.queries.find(query => query.name === name)?.sql ?? FIRST_QUERY;
    this.run();
  });
  private readonly result = html('div');
  private shown?: string;

  constructor(private readonly context: Context) {
    const cancel = () => {
      this.loader.clear();
      setChildren(this.result, placeholder('empty', 'Cancelled'));
    };
    this.element = html('div', {class: 'sql'}, this.editor,
        html('div', {class: 'selection row'},
            html('button', {class: 'primary', title: 'Ctrl+Enter', onclick: () => this.run()}, 'Run'),
            html('button', {class: 'cancel', onclick: cancel}, 'Cancel'),
            this.examples.element,
            html('span', {class: 'muted push'}, 'One SELECT over the views samples, totals, counters, dumps and binaries')),
        this.result);
  }

  show(): void {
    const {state, meta: {queries}} = this.context;
    const sql = state.get('sql');
    if (sql !== this.shown) this.editor.value = sql || FIRST_QUERY;
    this.shown = sql;
    this.examples.show([['', 'none'], ...queries.map(({name}): [string, string] => [name, name])],
        queries.find(query => query.sql === sql)?.name ?? '');
    setChildren(this.result, sql ? this.loader.show(sql, found => this.render(sql, found)) :
        placeholder('empty', 'Run a query to see its rows', 'Ctrl+Enter runs it too.'));
  }

  leave(): void {
    this.loader.clear();
  }

  private run(): void {
    this.loader.clear();
    this.context.state.push({sql: this.editor.value, sort: ''});
    this.show();
  }

  private render(sql: string, {columns, rows, truncated, seconds}: QueryResult): Child[] {
    if (rows.length === 0) return [placeholder('empty', 'No rows')];
    const described = columns.map((title, i): Column<unknown[]> => {
      const numeric = rows.every(row => row[i] === null || typeof row[i] === 'number');
      return {
        title, kind: numeric ? 'number' : undefined, cell: row => cellOf(row[i]),
        order: row => numeric ? Number(row[i]) : String(row[i]),
      };
    });
    return [
      html('div', {class: 'row'},
          html('span', {class: 'basis muted'}, truncated && 'The first ',
              `${formatCountOf(rows.length, 'row')} in ${seconds.toFixed(2)} s`),
          html('button', {class: 'push', onclick: () => void this.download(sql)}, 'Download CSV')),
      table(described, rows, this.context.state),
    ];
  }

  /** The server writes it, so that formulas are made harmless in one place. */
  private async download(sql: string): Promise<void> {
    try {
      const response = await request(apiUrl('query'), undefined, {sql, format: 'csv'});
      const href = URL.createObjectURL(await response.blob());
      html('a', {href, download: 'query.csv'}).click();
      URL.revokeObjectURL(href);
    } catch (error) {
      setChildren(this.result, placeholder('error', 'The download failed', messageOf(error)));
    }
  }
}
