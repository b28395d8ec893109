// Builds elements. Strings only ever become text nodes or attribute values, so names stay text.

export type Child = Node | string | false | null | undefined;
type Attributes = Record<string, string | number | boolean | undefined | ((event: never) => void)>;

function fill<T extends Element>(element: T, attributes: Attributes, children: Child[]): T {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') element.addEventListener(name.slice(2), value as () => void);
    else if (value === true) element.setAttribute(name, '');
    else if (value !== false && value !== undefined) element.setAttribute(name, String(value));
  }
  setChildren(element, ...children);
  return element;
}

/** `html('button', {class: 'quiet', onclick: close}, 'Close')` */
export function html<Tag extends keyof HTMLElementTagNameMap>(
    tag: Tag, attributes: Attributes = {}, ...children: Child[]): HTMLElementTagNameMap[Tag] {
  return fill(document.createElement(tag), attributes, children);
}

export function svg<Tag extends keyof SVGElementTagNameMap>(
    tag: Tag, attributes: Attributes = {}, ...children: Child[]): SVGElementTagNameMap[Tag] {
  return fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);
}

/** Leaves them alone if they are there already, since moving an element takes its focus. */
export function setChildren(element: Element, ...children: Child[]): void {
  const wanted = children.filter((child): child is Node | string => !!child);
  const present = element.childNodes;
  if (wanted.length === present.length && wanted.every((child, i) => child === present[i])) return;
  element.replaceChildren(...wanted);
}

/** The pages' security policy forbids a `style` attribute, but not this. */
export function styled<T extends HTMLElement | SVGElement>(
    element: T, style: Record<string, string>): T {
  for (const [name, value] of Object.entries(style)) element.style.setProperty(name, value);
  return element;
}

export function cssPercent(share: number): string {
  return `${100 * share}%`;
}

export function clamp(value: number, least: number, most: number): number {
  return Math.max(least, Math.min(most, value));
}
