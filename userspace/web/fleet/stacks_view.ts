// The views that rest on a selection's stacks: flame graph, inverted and top table. The server
// prunes a large graph, so the table is its own and not summed from that.

import {notices} from '../common/controls';
import {Child, html, setChildren} from '../common/dom';
import {formatCount} from '../common/format';
import {Change} from '../graph/change';
import {Func, Kind, readGraphData} from '../graph/data';
import {FunctionSums} from '../graph/function_sums';
import {GraphPanel} from '../graph/panel';
import {Selection} from '../graph/selection';
import {Amount, apiUrl, Query, request, ShareChange, Top} from './api';
import {Loader} from './loader';
import {Context, functionLink} from './page';

const MOST_FUNCTIONS = 5000;

interface Graph {
  selection: Selection;
  pruned: boolean;
}

async function fetchGraph(url: string, signal: AbortSignal): Promise<Graph> {
  const response = await request(url, signal);
  const data = readGraphData(new Uint8Array(await response.arrayBuffer()));
  const selection = new Selection(data, {event: data.series[0]?.event ?? ''});
  return {selection, pruned: response.headers.has('Wideprof-Pruned')};
}

function sumsOf({unit, value, rows}: Top): FunctionSums {
  const convert = ({before, after, noise, significant}: ShareChange): Change =>
      ({before, now: after, margin: noise, noise: !significant});
  return {
    unit, whole: value,
    rows: rows.map(({name, binary, change, ...sums}) => ({
      ...sums, func: {name, binary, kind: binary === '[kernel]' ? Kind.Kernel : Kind.Native},
      change: change && {self: convert(change.self), total: convert(change.total)},
    })),
  };
}

export class StacksView {
  readonly panel: GraphPanel;
  private readonly graph = new Loader(fetchGraph);
  private readonly top = new Loader<Top>();
  private readonly notes = html('div');

  constructor(private readonly context: Context) {
    const linkOf = (func: Func) => func.kind < Kind.Process && func.name !== '[other]' ?
        functionLink(context.state, func.name) : undefined;
    this.panel = new GraphPanel(context.state, {
      linkOf,
      actionsOf: func => [linkOf(func) && html('a', {href: linkOf(func)}, 'Source and callers')],
    });
  }

  /** `onShown` gets the size of a comparison's two sides, the earlier first. */
  show(query: Query, onShown?: (amounts: Amount[]) => void): Child {
    const {panel, notes} = this;
    const asTable = panel.view === 'table';
    (asTable ? this.graph : this.top).clear();
    if (asTable) return this.showTable(query, onShown);
    return this.graph.show(apiUrl('graph', query), ({selection, pruned}) => {
      // The graph needs its place in the page to know its width.
      setChildren(this.graph.element, notes, panel.content);
      setChildren(notes, notices(selection.data.notices));
      panel.show(selection, pruned);
      onShown?.([selection.before ?? selection.now, selection.now].map(
          ({all}) => ({value: all.value, samples: all.count, unit: selection.series.unit})));
      return [notes, panel.content];
    });
  }

  leave(): void {
    this.graph.clear();
    this.top.clear();
    this.panel.clear();
  }

  private showTable(query: Query, onShown?: (amounts: Amount[]) => void): Child {
    const sort = this.context.state.get('sort').includes('Total') ? 'total' : 'self';
    return this.top.show(apiUrl('top', [...query, ['limit', `${MOST_FUNCTIONS}`], ['sort', sort]]), top => {
      this.panel.showTable(sumsOf(top));
      onShown?.([{unit: top.unit, value: top.base_value ?? 0, samples: top.base_samples ?? 0}, top]);
      return [
        this.panel.content,
        top.functions > top.rows.length && html('p', {class: 'muted'},
            `The table and its search cover the first ${formatCount(top.rows.length)} of ` +
            `${formatCount(top.functions)} functions. For any other, add a filter on its name.`),
      ];
    });
  }
}
