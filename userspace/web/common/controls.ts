// The small parts that every page has.

import {Child, html, setChildren, styled} from './dom';

export type Option = [value: string, label: string];

/** A labelled drop-down list. */
export class Choice {
  readonly element: HTMLElement;
  private readonly select = html('select');

  constructor(label: string, onChoose: (value: string) => void) {
    this.select.setAttribute('aria-label', label);
    this.select.addEventListener('change', () => onChoose(this.select.value));
    this.element = html('label', {class: 'choice'}, html('span', {}, label), this.select);
  }

  /** A chosen value that is not among the options is shown as it is. */
  show(options: Option[], chosen: string): this {
    const known = options.some(([value]) => value === chosen);
    const all = known ? options : [...options, [chosen, chosen]];
    setChildren(this.select, ...all.map(([value, label]) => html('option', {value}, label)));
    this.select.value = chosen;
    return this;
  }
}

/** A row of buttons, of which one is pressed. */
export class Tabs {
  readonly element = html('div', {class: 'tabs', role: 'group', 'aria-label': 'View'});

  constructor(options: Option[], onChoose: (value: string) => void) {
    setChildren(this.element, ...options.map(
        ([value, label]) => html('button', {value, onclick: () => onChoose(value)}, label)));
  }

  show(chosen: string): void {
    for (const button of this.element.querySelectorAll('button')) {
      button.setAttribute('aria-pressed', String(button.value === chosen));
    }
  }
}

/** Stands where content would: `kind` is "empty", "loading" or "error". */
export function placeholder(kind: string, heading: string, ...more: Child[]): HTMLElement {
  return html('div', {class: `placeholder ${kind}`, role: kind === 'error' ? 'alert' : 'status'},
      html('strong', {}, heading), ...more.map(line => line && html('p', {}, line)));
}

/** The first is always in sight, and the rest fold away. */
export function notices([first, ...rest]: string[]): Child {
  if (rest.length === 0) return first && html('div', {class: 'notices'}, first);
  return html('details', {class: 'notices'},
      html('summary', {}, html('span', {}, first), html('span', {class: 'more'}, `${rest.length} more`)),
      ...rest.map(text => html('p', {}, text)));
}

export function swatch(colour: string, ...label: Child[]): HTMLElement {
  return html('span', {class: 'swatch'}, styled(html('i'), {background: colour}), ...label);
}

export function logo(): HTMLElement {
  return html('span', {class: 'logo'}, html('i', {}, html('b'), html('b'), html('b')), 'wideprof');
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
