// Each host's health, with those that need attention first.

import {placeholder, swatch} from '../common/controls';
import {Child, html} from '../common/dom';
import {baseName, formatCount, formatCountOf, formatPercent} from '../common/format';
import {Column, table} from '../common/table';
import {apiUrl, Host} from './api';
import {Loader} from './loader';
import {Context, FRESH_VIEW, Page} from './page';
import {formatAge, formatMoment} from './times';

const SILENT_AFTER_S = 600;

function statusOf({error, last_contact}: Host, now: number): [label: string, colour: string] {
  if (error) return ['failing', 'var(--more)'];
  if (last_contact === null || now - last_contact > SILENT_AFTER_S) return ['silent', 'var(--bar)'];
  return ['ok', '#45a778'];
}

function shareColumn(title: string, help: string, of: (host: Host) => number | null,
    isBad: (share: number) => boolean): Column<Host> {
  return {
    title, help, kind: 'number', order: host => of(host) ?? -1,
    cell: host => {
      const share = of(host);
      return share === null ? '–' : html('span', {class: isBad(share) && 'grew'}, formatPercent(share));
    },
  };
}

const labelsOf = (host: Host) => Object.entries(host.labels)
    .filter(([key]) => key !== 'host_id').map(label => label.join('=')).join(' ');

export class HostsPage implements Page {
  private readonly loader = new Loader<{now: number, rows: Host[]}>();
  private readonly search: HTMLInputElement = html('input', {
    type: 'search', placeholder: 'Search hosts and labels', 'aria-label': 'Search',
    oninput: () => this.context.state.replace({search: this.search.value}),
  });
  private readonly summary = html('span', {class: 'basis muted push'});
  readonly element = html('div', {},
      html('div', {class: 'selection row'}, this.search, this.summary), this.loader.element);

  constructor(private readonly context: Context) {}

  show(): void {
    this.search.value = this.context.state.get('search');
    this.loader.show(apiUrl('hosts'), ({now, rows}) => this.render(now, rows));
  }

  leave(): void {
    this.loader.clear();
  }

  private render(now: number, hosts: Host[]): Child[] {
    const {state} = this.context;
    if (hosts.length === 0) {
      return [placeholder('empty', 'No hosts yet', 'Start the server with --inventory FILE to collect from some.')];
    }
    const status = (host: Host) => statusOf(host, now)[0];
    const unwell = hosts.filter(host => status(host) !== 'ok');
    this.summary.textContent = `${formatCountOf(hosts.length, 'host')}, ${formatCount(unwell.length)} failing or silent`;
    const search = state.get('search').toLowerCase();
    const rows = [...unwell, ...hosts.filter(host => status(host) === 'ok')].filter(
        host => `${host.name} ${host.platform} ${labelsOf(host)}`.toLowerCase().includes(search));
    if (rows.length === 0) return [placeholder('empty', 'No host matches the search')];

    const linkOf = (host: Host) => state.link({...FRESH_VIEW, page: '', by: '', filter: `host=${host.name}`});
    return [table<Host>([
      {
        title: 'Host', kind: 'name', order: host => host.name,
        cell: host => html('a', {href: linkOf(host), title: host.error ?? undefined}, host.name,
            html('span', {class: 'muted'}, ` ${labelsOf(host)}`),
            host.error && html('div', {class: 'problem'}, host.error)),
      },
      {title: 'Status', order: status, cell: host => swatch(statusOf(host, now)[1], status(host))},
      {
        title: 'Last contact', kind: 'number', order: host => now - (host.last_contact ?? 0),
        cell: ({last_contact: time}) =>
            time === null ? 'never' : html('span', {title: formatMoment(time)}, formatAge(now - time)),
      },
      {title: 'Platform', kind: 'muted', order: host => host.platform, cell: host => host.platform},
      {title: 'Samples', kind: 'number', order: host => host.samples, cell: host => formatCount(host.samples)},
      shareColumn('Lost', 'Firings that left no sample',
          ({lost, samples}) => lost + samples ? lost / (lost + samples) : null, share => share > 0.01),
      {
        title: 'Gaps', kind: 'number', help: 'Windows that left its spool before they were collected',
        order: host => host.gaps, cell: host => html('span', {class: host.gaps > 0 && 'grew'}, formatCount(host.gaps)),
      },
      shareColumn('Complete', 'Stacks that reach their outermost frame',
          host => host.completeness, share => share < 0.95),
      shareColumn('Overhead', 'The share of the machine that profiling takes',
          host => host.overhead, share => share > 0.01),
      shareColumn('Unnamed', 'Samples in code without symbols', host => host.unnamed, share => share > 0.1),
      {title: 'Missing symbols', kind: 'muted', cell: host => host.missing_symbols.map(baseName).join(', ')},
    ], rows, state)];
  }
}
