// The page of `wideprof export -f html`. The profile is in the page itself.

import '../common/base.css';

import {logo, messageOf, notices, placeholder, Tabs} from '../common/controls';
import {html, setChildren} from '../common/dom';
import {UrlState} from '../common/url_state';
import {GraphData, readGraphData} from '../graph/data';
import {GRAPH_VIEWS, GraphPanel} from '../graph/panel';
import {Filters} from './filters';

function fromBase64(text: string): Uint8Array<ArrayBuffer> {
  const letters = atob(text);
  const bytes = new Uint8Array(letters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = letters.charCodeAt(i);
  return bytes;
}

async function readEmbedded(): Promise<GraphData> {
  const parts = await Promise.all([...document.querySelectorAll('script.graph-data')].map(holder => {
    const packed = new Response(fromBase64(holder.textContent ?? '')).body!;
    holder.remove();
    return new Response(packed.pipeThrough(new DecompressionStream('gzip'))).arrayBuffer();
  }));
  const bytes = new Uint8Array(parts.reduce((size, part) => size + part.byteLength, 0));
  let filled = 0;
  for (const part of parts) {
    bytes.set(new Uint8Array(part), filled);
    filled += part.byteLength;
  }
  return readGraphData(bytes);
}

function showPage(data: GraphData): void {
  const show = () => {
    tabs.show(panel.view);
    panel.show(filters.show());
  };
  const state = new UrlState(show);
  const filters = new Filters(data, state);
  const panel = new GraphPanel(state);
  const tabs = new Tabs(GRAPH_VIEWS, view => state.push({view, zoom: '', sort: ''}));
  document.title = `${data.title} · wideprof`;
  setChildren(document.body,
      html('header', {class: 'row'},
          logo(), html('h1', {}, data.title), html('span', {class: 'muted'}, data.subtitle)),
      html('main', {}, notices(data.notices), filters.element,
          html('div', {class: 'toolbar row'}, tabs.element, panel.controls), panel.content));
  show();
}

const showOnly = (content: Node) => setChildren(document.body, html('main', {}, content));
const embedded = readEmbedded();
showOnly(placeholder('loading', 'Reading the profile…'));
embedded.then(showPage).catch(error => showOnly(placeholder('error', 'This profile can’t be shown',
    messageOf(error), 'The file may be damaged. Export it again.')));
