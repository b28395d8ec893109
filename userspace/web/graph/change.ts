// Tells a change of share from sampling noise. It follows CompareShares in analysis/diff.cc, which
// can't serve here since the samples are chosen in the browser.

import {html} from '../common/dom';
import {formatMargin, formatPoints} from '../common/format';
import {Selection, Side, Sum} from './selection';

/** Of shares, from 0 to 1. */
export interface Change {
  before: number;
  now: number;
  /** The largest change that sampling alone explains. */
  margin: number;
  noise: boolean;
}

function estimate(side: Side, part: Sum) {
  const {value, squares} = side.all;
  const share = side.shareOf(part);
  const variance = ((1 - share) ** 2 * part.squares + share ** 2 * (squares - part.squares));
  return {share, variance: variance / value ** 2, samples: value ** 2 / squares};
}

/** Undefined unless the selection is a comparison. */
export function changeOf(selection: Selection, partOf: (side: Side) => Sum): Change | undefined {
  if (!selection.before) return undefined;
  const [a, b] = [selection.before, selection.now].map(side => estimate(side, partOf(side)));
  const pooled = (a.share * a.samples + b.share * b.samples) / (a.samples + b.samples);
  const grain = 1 / a.samples + 1 / b.samples;
  const variance = Math.max(pooled * (1 - pooled) * grain, a.variance + b.variance);
  // A side with no samples makes this NaN.
  const margin = Math.min(1, selection.data.deviations * Math.sqrt(variance) + grain / 2) || 1;
  return {before: a.share, now: b.share, margin, noise: Math.abs(b.share - a.share) <= margin};
}

/** Real changes rank above all noise. */
export function rankOf({before, now, noise}: Change): number {
  return Math.abs(now - before) + (noise ? 0 : 1);
}

export function changeLabel({before, now, margin, noise}: Change): HTMLElement {
  return html('span', {class: 'change', title: `Sampling alone explains ${formatMargin(margin)}`},
      html('span', {class: noise ? 'muted' : now > before ? 'grew' : 'shrank'},
          formatPoints(now - before)),
      noise && html('span', {class: 'tag'}, 'noise'));
}
