// The views that rest on a selection's stacks: flame graph, inverted and top table.

import {notices} from '../common/controls';
import {Child, html, setChildren} from '../common/dom';
import {Func, Kind, readGraphData} from '../graph/data';
import {GraphPanel} from '../graph/panel';
import {Selection} from '../graph/selection';
import {apiUrl, Query, request} from './api';
import {Loader} from './loader';
import {Context, functionLink} from './page';

async function fetchSelection(url: string, signal: AbortSignal): Promise<Selection> {
  const data = readGraphData(new Uint8Array(await (await request(url, signal)).arrayBuffer()));
  return new Selection(data, {event: data.series[0]?.event ?? ''});
}

export class StacksView {
  readonly panel: GraphPanel;
  private readonly loader = new Loader(fetchSelection);
  private readonly notes = html('div');
  private readonly element = html('div');

  constructor({state}: Context) {
    const isCode = (func: Func) => func.kind < Kind.Process;
    this.panel = new GraphPanel(state, {
      linkOf: func => isCode(func) ? functionLink(state, func.name) : undefined,
      actionsOf: func =>
          [isCode(func) && html('a', {href: functionLink(state, func.name)}, 'Source and callers')],
    });
    setChildren(this.element, this.notes, this.panel.content);
  }

  show(query: Query, onShown?: (selection: Selection) => void): Child {
    return this.loader.show(apiUrl('graph', query), selection => {
      // The graph needs its place in the page to know its width.
      setChildren(this.loader.element, this.element);
      setChildren(this.notes, notices(selection.data.notices));
      this.panel.show(selection);
      onShown?.(selection);
      return [this.element];
    });
  }

  leave(): void {
    this.loader.clear();
    this.panel.clear();
  }
}
