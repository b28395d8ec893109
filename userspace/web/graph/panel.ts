// The flame graph, its inverted form and the top table, with their search. It follows the URL's
// `view`, and keeps `search`, `zoom` and `sort` there.

import './graph.css';

import {Option, placeholder} from '../common/controls';
import {Child, html, setChildren} from '../common/dom';
import {formatPercent} from '../common/format';
import {hideTooltip} from '../common/tooltip';
import {UrlState} from '../common/url_state';
import {BoxTree} from './boxes';
import {changeLabel, changeOf} from './change';
import {changesLegend, darkScheme, kindsLegend} from './colours';
import {Func, Kind} from './data';
import {FlameGraph} from './flame_graph';
import {findMatches, sumMatches} from './search';
import {Selection} from './selection';
import {TopTable} from './top_table';

export interface PanelOptions {
  /** Where a row of the table leads. Otherwise, to the function in the flame graph. */
  linkOf?(func: Func): string | undefined;
  /** Shown above the graph for the zoomed function. */
  actionsOf?(func: Func): Child[];
}

export const GRAPH_VIEWS: Option[] =
    [['flame', 'Flame graph'], ['inverted', 'Inverted'], ['table', 'Top table']];

/** What is worked out from one selection, when it is first needed. */
interface Derived {
  selection: Selection;
  tree?: BoxTree;
  table?: TopTable;
  found?: {search: string, matches?: Uint8Array, summary: Child[]};
}

export class GraphPanel {
  /** These go in a toolbar, after the page's tabs. */
  readonly controls = html('span', {class: 'controls', hidden: true});
  readonly content: HTMLElement;
  private readonly search = html('input', {
    type: 'search', placeholder: 'Search functions ( / )', 'aria-label': 'Search', spellcheck: 'false',
    title: 'Part of a name, "a whole name" or /a regular expression/',
    oninput: () => this.state.replace({search: this.search.value}),
  });
  private readonly matched = html('span', {class: 'matched', role: 'status'});
  private readonly actions = html('span');
  private readonly reset = html('button', {onclick: () => this.state.push({zoom: ''})}, 'Reset zoom');
  private readonly legend = html('div', {class: 'legend row'});
  private readonly graph =
      new FlameGraph(box => this.state.push({zoom: this.derived!.tree!.addressOf(box)}));
  private readonly other = html('div');
  private derived?: Derived;

  constructor(private readonly state: UrlState, private readonly options: PanelOptions = {}) {
    setChildren(this.controls, this.search, this.matched, this.reset, this.actions);
    this.content = html('section', {}, this.legend, this.graph.element, this.other);
    darkScheme.addEventListener('change', () => this.derived && this.show(this.derived.selection));
    addEventListener('keydown', event => {
      const typing = (event.target as Element).matches('input, textarea, select');
      if (event.key !== '/' || typing || !this.derived) return;
      event.preventDefault();
      this.search.select();
    });
  }

  get view(): string {
    return GRAPH_VIEWS.find(([name]) => name === this.state.get('view'))?.[0] ?? 'flame';
  }

  clear(): void {
    this.derived = undefined;
    this.controls.hidden = true;
  }

  /** Call it again whenever the URL changes. */
  show(selection: Selection): void {
    if (this.derived?.selection !== selection) this.derived = {selection};
    const {derived, state, view} = this;
    const matches = this.showSearch(derived);
    this.controls.hidden = false;
    hideTooltip();
    setChildren(this.other);
    setChildren(this.actions);
    this.graph.element.hidden = this.legend.hidden = this.reset.hidden =
        view === 'table' || selection.empty;
    if (selection.empty) {
      setChildren(this.other, placeholder('empty', 'No samples', 'Nothing matches this selection.'));
    } else if (view === 'table') {
      const linkOf = (func: Func) => this.options.linkOf?.(func) ??
          state.link({view: 'flame', sort: '', search: `"${func.name}"`});
      derived.table ??= new TopTable(selection);
      setChildren(this.other, derived.table.render(state, linkOf, matches));
    } else {
      const inverted = view === 'inverted';
      if (derived.tree?.inverted !== inverted) derived.tree = new BoxTree(selection, inverted);
      this.showGraph(derived.tree, matches);
    }
  }

  private showGraph(tree: BoxTree, matches?: Uint8Array): void {
    const {data, before} = tree.selection;
    const zoomed = tree.boxAt(this.state.get('zoom'));
    this.reset.hidden = zoomed === tree.root;
    setChildren(this.actions, ...this.options.actionsOf?.(data.funcs[zoomed.func]) ?? []);
    const kinds = new Set<number>();
    for (const {kind} of data.funcs) if (kind !== Kind.Root) kinds.add(kind);
    setChildren(this.legend, ...before ? changesLegend() :
        kindsLegend([...kinds].sort(), data.frames.inlined.includes(1)));
    this.graph.show(tree, zoomed, matches);
  }

  private showSearch(derived: Derived): Uint8Array | undefined {
    const search = this.state.get('search');
    if (derived.found?.search !== search) derived.found = find(derived.selection, search);
    if (this.search.value !== search) this.search.value = search;
    this.search.setAttribute('aria-invalid', String(!!search && !derived.found.matches));
    setChildren(this.matched, ...derived.found.summary);
    return derived.found.matches;
  }
}

function find(selection: Selection, search: string): NonNullable<Derived['found']> {
  if (!search) return {search, summary: []};
  let matches: Uint8Array;
  try {
    matches = findMatches(selection.data.funcs, search);
  } catch {
    return {search, summary: ['Not a regular expression']};
  }
  const change = changeOf(selection, side => sumMatches(selection, matches, side));
  const share = change?.now ?? selection.now.shareOf(sumMatches(selection, matches, selection.now));
  const summary = change ?
      [`${formatPercent(change.before)} → ${formatPercent(share)} matched, `, changeLabel(change)] :
      [share ? `${formatPercent(share)} matched` : 'No match'];
  return {search, matches, summary};
}
