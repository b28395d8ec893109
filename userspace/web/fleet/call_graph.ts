// The functions that matter most, with arrows from callers to callees.

import dagre from '@dagrejs/dagre';

import {html, styled, svg} from '../common/dom';
import {formatPercent} from '../common/format';
import {UrlState} from '../common/url_state';
import {fitName} from '../graph/labels';
import {CallGraph} from './api';
import {functionLink} from './page';

const MOST_LETTERS = 30;
const LETTER_WIDTH = 7.4;
const NODE_HEIGHT = 42;
const LEAST_SCALE = 0.7;

interface Point {
  x: number;
  y: number;
}

/** A curve that rounds each corner of a line. */
function curveThrough([first, ...rest]: Point[]): string {
  return `M${first.x} ${first.y}` + rest.map(({x, y}, i) => {
    const next = rest[i + 1];
    if (!next) return `L${x} ${y}`;
    return `Q${x} ${y} ${(x + next.x) / 2} ${(y + next.y) / 2}`;
  }).join('');
}

export function drawCallGraph(state: UrlState, {nodes, edges, value: whole}: CallGraph): HTMLElement {
  const share = (value: number) => formatPercent(value / whole);
  const labels = nodes.map(({name, self, total}) =>
      [fitName(name, MOST_LETTERS, () => 1), `${share(self)} self · ${share(total)}`]);
  const layout = new dagre.graphlib.Graph();
  layout.setGraph({nodesep: 18, ranksep: 26, edgesep: 10, marginx: 8, marginy: 8});
  labels.forEach((lines, i) => layout.setNode(`${i}`,
      {width: 16 + LETTER_WIDTH * Math.max(...lines.map(line => line.length)), height: NODE_HEIGHT}));
  const calls = edges.filter(edge => edge.caller !== edge.callee);
  for (const {caller, callee, value} of calls) {
    layout.setEdge(`${caller}`, `${callee}`,
        {weight: Math.ceil(20 * value / whole), width: 40, height: 12, labeloffset: 6});
  }
  dagre.layout(layout);

  const arrows = calls.map(({caller, callee, value, indirect}) => {
    const {points, x, y} = layout.edge(`${caller}`, `${callee}`);
    return svg('g', {class: indirect ? 'call indirect' : 'call'},
        svg('title', {}, `${nodes[caller].name} → ${nodes[callee].name}`),
        svg('path', {d: curveThrough(points), 'stroke-width': 1 + 4 * value / whole}),
        svg('text', {x, y: y + 4}, share(value)));
  });
  const hottest = Math.max(...nodes.map(node => node.self)) || 1;
  const boxes = nodes.map(({name, binary, self}, i) => {
    const {x, y, width, height} = layout.node(`${i}`);
    return styled(svg('a', {href: functionLink(state, name)},
        svg('title', {}, `${name}\n${binary}`),
        svg('rect', {x: x - width / 2, y: y - height / 2, width, height, rx: 6}),
        svg('text', {x, y: y - 3}, labels[i][0]),
        svg('text', {x, y: y + 13, class: 'figures'}, labels[i][1])),
        {'--heat': `${75 * self / hottest}%`});
  });
  const head = svg('marker',
      {id: 'head', markerUnits: 'userSpaceOnUse', markerWidth: 10, markerHeight: 10, refX: 8, refY: 5, orient: 'auto'},
      svg('path', {d: 'M0 0L10 5L0 10z'}));
  const {width, height} = layout.graph();
  return html('div', {},
      html('div', {class: 'legend'}, 'Arrows lead from caller to callee, dashed through functions too ' +
          'small to show. Darker boxes have more samples of their own.'),
      html('div', {class: 'call-graph'},
          styled(svg('svg', {viewBox: `0 0 ${width} ${height}`}, head, ...arrows, ...boxes),
              {'max-width': `${width}px`, 'min-width': `${LEAST_SCALE * width}px`})));
}
