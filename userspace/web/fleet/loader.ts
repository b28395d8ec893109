// A part of a page that waits for the server, with its loading and error states.

import {messageOf, placeholder} from '../common/controls';
import {Child, html, setChildren} from '../common/dom';
import {getJson} from './api';

export class Loader<T> {
  readonly element = html('div', {class: 'loader'});
  private current?: {key: string, abort: AbortController, answer?: T};
  private render!: (answer: T) => Child[];

  /** `fetch` gets the key, which by default is the URL of some JSON. */
  constructor(private readonly fetch: (key: string, signal: AbortSignal) => Promise<T> = getJson) {}

  /** Asks only if the key has changed. Until the answer comes, the old one stays, dimmed. */
  show(key: string, render: (answer: T) => Child[]): HTMLElement {
    this.render = render;
    if (this.current?.key !== key) void this.load(key);
    else if (this.current.answer) this.fill(render(this.current.answer));
    return this.element;
  }

  /** Stops waiting, which lets the server stop too, and forgets the answer. */
  clear(): void {
    this.current?.abort.abort();
    this.current = undefined;
    this.element.removeAttribute('aria-busy');
    setChildren(this.element);
  }

  private async load(key: string): Promise<void> {
    if (!this.current?.answer) setChildren(this.element, placeholder('loading', 'Loading…'));
    this.current?.abort.abort();
    const mine: typeof this.current = this.current = {key, abort: new AbortController()};
    this.element.setAttribute('aria-busy', 'true');
    try {
      mine.answer = await this.fetch(key, mine.abort.signal);
      if (this.current !== mine) return;
      this.fill(this.render(mine.answer));
    } catch (error) {
      if (this.current !== mine) return;
      mine.answer = undefined;
      setChildren(this.element, placeholder('error', 'That did not work', messageOf(error),
          html('button', {onclick: () => void this.load(key)}, 'Try again')));
    }
    this.element.removeAttribute('aria-busy');
  }

  private fill(children: Child[]): void {
    setChildren(this.element, ...children);
  }
}
