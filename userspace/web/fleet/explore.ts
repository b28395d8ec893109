// The first page: a selection over time, and its views.

import {Choice, Option, Tabs} from '../common/controls';
import {Child, html, setChildren} from '../common/dom';
import {TimeChart} from '../common/time_chart';
import {GRAPH_VIEWS} from '../graph/panel';
import {apiUrl, Breakdown, CallGraph, Query} from './api';
import {breakdownBars, breakdownLegend, breakdownTable} from './breakdown';
import {drawCallGraph} from './call_graph';
import {Chosen} from './chosen';
import {Loader} from './loader';
import {basis, Context, noSamples, Page} from './page';
import {SelectionBar} from './selection_bar';
import {StacksView} from './stacks_view';

const VIEWS: Option[] = [['', 'Breakdown'], ...GRAPH_VIEWS, ['calls', 'Call graph']];

export class ExplorePage implements Page {
  readonly element: HTMLElement;
  private readonly chosen: Chosen;
  private readonly bar: SelectionBar;
  private readonly stacks: StacksView;
  private readonly by = new Choice('Group by', by => this.context.state.push({by, sort: ''}));
  private readonly tabs = new Tabs(VIEWS, view => this.context.state.push({view, zoom: '', sort: ''}));
  private readonly chart =
      new TimeChart(range => range && this.context.state.push(this.chosen.withTimes(...range)));
  private readonly breakdown = new Loader<Breakdown>();
  private readonly calls = new Loader<CallGraph>();
  private readonly summary = html('div', {class: 'push'});
  private readonly legend = html('span', {class: 'legend row'});
  private readonly downloads = html('span', {class: 'downloads row'});
  private readonly groups = html('div');
  private readonly view = html('div');

  constructor(private readonly context: Context) {
    this.chosen = new Chosen(context);
    this.bar = new SelectionBar(context, this.chosen);
    this.stacks = new StacksView(context);
    this.element = html('div', {class: 'explore'},
        this.bar.element,
        html('section', {class: 'card'},
            html('div', {class: 'row'}, this.by.element, this.legend, this.summary), this.breakdown.element),
        html('div', {class: 'toolbar row'}, this.tabs.element, this.stacks.panel.controls, this.downloads),
        this.view);
  }

  show(): void {
    const {state, meta} = this.context;
    const query = this.chosen.query();
    const by = state.get('by') || 'service';
    const view = VIEWS.find(([name]) => name === state.get('view'))?.[0] ?? '';
    this.bar.show();
    this.by.show(meta.dimensions.map(name => [name, name]), by);
    this.tabs.show(view);
    setChildren(this.downloads, 'Download', ...['pprof', 'folded', 'CSV'].map(format => html('a',
        {href: apiUrl('download', [...query, ['format', format.toLowerCase()]]), download: true}, format)));

    setChildren(this.summary);
    setChildren(this.groups);
    setChildren(this.legend);
    this.element.classList.toggle('compact', view !== '');
    this.breakdown.show(apiUrl('breakdown', [...query, ['by', by]]), found => {
      if (found.samples === 0) return [noSamples()];
      setChildren(this.summary, basis(found, this.chosen.event));
      this.groups.classList.toggle('long-bars', by !== 'function' && by !== 'cgroup');
      setChildren(this.groups, ...breakdownTable(this.context, found, by));
      if (view !== '') setChildren(this.legend, ...breakdownLegend(found));
      this.chart.show(breakdownBars(found, this.chosen.event, view === '' ? 5 : 2));
      return [this.chart.element];
    });
    setChildren(this.view, this.showView(view, query));
  }

  leave(): void {
    this.breakdown.clear();
    this.calls.clear();
    this.stacks.leave();
  }

  private showView(view: string, query: Query): Child {
    if (view !== 'calls') this.calls.clear();
    if (view !== '' && view !== 'calls') return this.stacks.show(query);
    this.stacks.leave();
    if (view === '') return this.groups;
    return this.calls.show(apiUrl('callgraph', query),
        graph => [graph.nodes.length ? drawCallGraph(this.context.state, graph) : noSamples()]);
  }
}
