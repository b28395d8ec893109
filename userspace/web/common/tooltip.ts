// The page's one tooltip.

import {Child, clamp, html, setChildren, styled} from './dom';

const element = html('div', {class: 'tooltip', role: 'tooltip', 'aria-live': 'polite'});
const GAP = 14;

/** Beside a point of the viewport, and inside the viewport. */
export function showTooltip(x: number, y: number, content: Child[]): void {
  if (!element.isConnected) document.body.append(element);
  setChildren(element, ...content);
  const {width, height} = element.getBoundingClientRect();
  const left = clamp(x + GAP, 0, document.documentElement.clientWidth - width - GAP);
  const top = y + GAP + height <= innerHeight ? y + GAP : Math.max(0, y - 2 * GAP - height);
  styled(element, {transform: `translate(${Math.round(left)}px, ${Math.round(top)}px)`});
}

export function hideTooltip(): void {
  setChildren(element);
}

/** Pairs of a label and a value, without those whose value is empty. */
export function facts(pairs: [Child, Child][]): HTMLElement {
  return html('dl', {}, ...pairs.flatMap(
      ([label, value]) => value ? [html('dt', {}, label), html('dd', {}, value)] : []));
}
