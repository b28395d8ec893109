// A page's whole state is its URL's fragment, so that every view can be shared and Back works.

/** An empty value removes the key; a list repeats it. */
export type Changes = Record<string, string | string[]>;

export class UrlState {
  private fragment = location.hash;
  private values = new URLSearchParams(this.fragment.slice(1));

  constructor(private readonly onChange: () => void) {
    addEventListener('popstate', () => this.read());
    addEventListener('hashchange', () => this.read());
  }

  get(key: string): string {
    return this.values.get(key) ?? '';
  }

  getAll(key: string): string[] {
    return this.values.getAll(key);
  }

  /** Undefined unless the value is a finite number. */
  getNumber(key: string): number | undefined {
    const value = Number.parseFloat(this.get(key));
    return Number.isFinite(value) ? value : undefined;
  }

  /** The address of this state with some changes. */
  link(changes: Changes): string {
    const values = new URLSearchParams(this.values);
    for (const [key, value] of Object.entries(changes)) {
      values.delete(key);
      for (const one of [value].flat()) if (one) values.append(key, one);
    }
    return `#${values}`;
  }

  /** Makes a step that Back undoes. */
  push(changes: Changes): void {
    if (this.link(changes) === this.link({})) return;
    history.pushState(null, '', this.link(changes));
    this.read();
  }

  /** For changes too small to be a step, such as a typed letter. */
  replace(changes: Changes): void {
    history.replaceState(null, '', this.link(changes));
    this.read();
  }

  private read(): void {
    if (location.hash === this.fragment) return;
    this.fragment = location.hash;
    this.values = new URLSearchParams(this.fragment.slice(1));
    this.onChange();
  }
}
