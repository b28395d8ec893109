// A box's colour says what kind of code it is, or in a comparison how it changed.

import {swatch} from '../common/controls';
import {html} from '../common/dom';
import {Change} from './change';
import {Func, Kind} from './data';

export const darkScheme = matchMedia('(prefers-color-scheme: dark)');
let dark = darkScheme.matches;
darkScheme.addEventListener('change', () => dark = darkScheme.matches);

/** `strength` runs from 0, the page's own shade, to 1. Text is readable on all of them. */
function shade(hue: number, saturation: number, strength: number): string {
  // With whole numbers there are few distinct colours, which the canvas parses only once.
  return dark ? `hsl(${hue},${Math.round(saturation * 0.68)}%,${Math.round(12 + 28 * strength)}%)` :
                `hsl(${hue},${saturation}%,${Math.round(98 - 34 * strength)}%)`;
}

/** From 0 to 1, and always the same for one text. */
function scatter(text: string): number {
  let hash = 7;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x9e3779b1);
  return (hash >>> 24) / 255;
}

export const plainColour = () => shade(220, 14, 0.36);
export const faintColour = () => shade(220, 14, 0.17);
export const matchColour = () => shade(288, 82, 0.85);
export const textColour = () => dark ? '#f4f5f7' : '#1b1f27';

/** Functions of one binary are near in hue. */
export function colourOf({name, binary, kind}: Func, inlined: boolean): string {
  const strength = (0.68 + 0.24 * scatter(name)) * (inlined ? 0.55 : 1);
  switch (kind) {
    case Kind.Native: {
      // A dark yellow looks like mud.
      const hue = (14 + 22 * scatter(binary) + 8 * scatter(`${name}.`)) * (dark ? 0.72 : 1);
      return shade(Math.round(hue), 90, strength);
    }
    case Kind.Kernel: return shade(204, 72, strength);
    case Kind.Runtime: return shade(135, 48, strength);
    case Kind.Unnamed: return shade(35, 12, 0.6);
    case Kind.Process: return shade(228, 30, 0.55);
    case Kind.Root: return plainColour();
    case Kind.Broken:
    case Kind.Truncated: return shade(340, 85, 0.8);
  }
}

function changeColour(grew: boolean, size: number): string {
  return shade(grew ? 4 : 214, 88, 0.35 + 0.65 * size);
}

/** Strongest for a share that tripled, or fell to a third. */
export function colourOfChange({before, now, noise}: Change): string {
  if (noise) return plainColour();
  return changeColour(now > before, Math.min(1, 2 * Math.abs(now - before) / (now + before)));
}

export const KIND_NAMES: Record<Kind, string> = {
  [Kind.Native]: 'user code',
  [Kind.Kernel]: 'kernel',
  [Kind.Runtime]: 'interpreted or JIT',
  [Kind.Unnamed]: 'no symbol',
  [Kind.Process]: 'process',
  [Kind.Broken]: 'broken stack',
  [Kind.Truncated]: 'truncated stack',
  [Kind.Root]: 'the whole selection',
};

export function kindsLegend(kinds: Kind[], anyInlined: boolean): HTMLElement[] {
  const sample = (kind: Kind, inlined: boolean) => colourOf({name: '', binary: 'a', kind}, inlined);
  return [
    ...kinds.map(kind => swatch(sample(kind, false), KIND_NAMES[kind])),
    ...anyInlined ? [swatch(sample(Kind.Native, true), html('span', {class: 'inlined'}, 'inlined'))] : [],
  ];
}

export function changesLegend(): HTMLElement[] {
  return [
    swatch(changeColour(true, 0.8), 'share grew'),
    swatch(changeColour(false, 0.8), 'share shrank'),
    swatch(plainColour(), 'within sampling noise'),
    html('span', {}, 'Width is the mean of both shares'),
  ];
}
