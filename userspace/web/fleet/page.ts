// What the pages share.

import {placeholder} from '../common/controls';
import {html} from '../common/dom';
import {formatAmount, formatError} from '../common/format';
import {Changes, UrlState} from '../common/url_state';
import {Amount, Meta} from './api';

export interface Context {
  state: UrlState;
  meta: Meta;
}

export interface Page {
  readonly element: HTMLElement;
  /** Called again whenever the URL changes. */
  show(): void;
  /** Called when another page takes its place. */
  leave(): void;
}

/** Clears what belongs to one view only. The selection goes along from page to page. */
export const FRESH_VIEW: Changes = {view: '', zoom: '', sort: '', search: '', name: '', line: '', sql: ''};

export function functionLink(state: UrlState, name: string): string {
  const compare = state.get('page') === 'compare' ? '1' : state.get('compare');
  return state.link({...FRESH_VIEW, page: 'function', name, compare});
}

/** How many samples a view rests on, and the error that follows. */
export function basis({value, samples, unit}: Amount, event: string): HTMLElement {
  return html('span', {class: 'basis muted'},
      formatAmount(value, samples, event, unit), samples > 0 && ` · ${formatError(samples)}`);
}

export function noSamples(): HTMLElement {
  return placeholder('empty', 'No samples', 'Widen the time range, or remove a filter.');
}

export function orNone(value: string): string {
  return value || '(none)';
}
