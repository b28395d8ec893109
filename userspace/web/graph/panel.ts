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
import {FunctionSums, sumFunctions} from './function_sums';
import {findMatches, NameTest, nameTest, sumMatches} from './search';
import {Selection} from './selection';
import {topTable} from './top_table';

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
  pruned: boolean;
  tree?: BoxTree;
  sums?: FunctionSums;
  found?: {search: string, matches: Uint8Array, summary: Child[]};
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
      if (event.key !== '/' || typing || this.controls.hidden) return;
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

  /** Call it again whenever the URL changes. `pruned` says that it lacks its rarest stacks. */
  show(selection: Selection, pruned = false): void {
    if (this.derived?.selection !== selection) this.derived = {selection, pruned};
    const {derived, view} = this;
    const test = this.prepare(/* withGraph= */ view !== 'table' && !selection.empty);
    const matches = test && this.showMatched(derived, test);
    if (selection.empty) {
      this.showFunctions({unit: '', whole: 0, rows: []});
    } else if (view === 'table') {
      derived.sums ??= sumFunctions(selection);
      this.showFunctions(derived.sums, test);
    } else {
      const inverted = view === 'inverted';
      if (derived.tree?.inverted !== inverted) derived.tree = new BoxTree(selection, inverted);
      this.showGraph(derived.tree, matches);
    }
  }

  /** For a table that was summed elsewhere. */
  showTable(sums: FunctionSums): void {
    this.derived = undefined;
    this.showFunctions(sums, this.prepare(/* withGraph= */ false));
  }

  /** Returns the search, if there is a sound one. */
  private prepare(withGraph: boolean): NameTest | undefined {
    const search = this.state.get('search');
    const test = nameTest(search);
    if (this.search.value !== search) this.search.value = search;
    this.search.setAttribute('aria-invalid', String(!test));
    setChildren(this.matched, !test && 'Not a regular expression');
    this.controls.hidden = false;
    this.graph.element.hidden = this.legend.hidden = this.reset.hidden = !withGraph;
    hideTooltip();
    setChildren(this.other);
    setChildren(this.actions);
    return search ? test : undefined;
  }

  private showFunctions(sums: FunctionSums, test?: NameTest): void {
    const {state} = this;
    const rows = test ? sums.rows.filter(row => test(row.func.name)) : sums.rows;
    const linkOf = (func: Func) => this.options.linkOf?.(func) ??
        state.link({view: 'flame', sort: '', search: `"${func.name}"`});
    setChildren(this.other,
        sums.rows.length === 0 ? placeholder('empty', 'No samples', 'Nothing matches this selection.') :
        rows.length === 0 ? placeholder('empty', 'No function matches the search') :
        topTable({...sums, rows}, state, linkOf));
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

  private showMatched(derived: Derived, test: NameTest): Uint8Array {
    const search = this.state.get('search');
    if (derived.found?.search !== search) {
      const matches = findMatches(derived.selection.data.funcs, test);
      derived.found = {search, matches, summary: describeMatches(derived, matches)};
    }
    setChildren(this.matched, ...derived.found.summary);
    return derived.found.matches;
  }
}

function describeMatches({selection, pruned}: Derived, matches: Uint8Array): Child[] {
  const change = changeOf(selection, side => sumMatches(selection, matches, side));
  const share = change?.now ?? selection.now.shareOf(sumMatches(selection, matches, selection.now));
  const shares = `${change ? `${formatPercent(change.before)} → ` : ''}${formatPercent(share)} matched`;
  if (pruned) return [`At least ${shares}`];
  return change ? [`${shares}, `, changeLabel(change)] : [share ? shares : 'No match'];
}
