// The flame graph itself: its canvas, the pointer and the keys.

import {html, styled} from '../common/dom';
import {hideTooltip, showTooltip} from '../common/tooltip';
import {Box, BoxTree} from './boxes';
import {describeBox} from './describe';
import {layOut, Placed, ROW_HEIGHT} from './layout';
import {Painter, Scene} from './painter';

/** The page scrolls through a graph of any depth. The canvas is one screen high, and sticks. */
export class FlameGraph {
  readonly element: HTMLElement;
  private readonly canvas: HTMLCanvasElement;
  private readonly outline = html('div', {class: 'cursor', hidden: true});
  private readonly painter: Painter;
  private shown?: {tree: BoxTree, zoomed: Box, matches?: Uint8Array};
  private scene?: Scene;
  private width = 0;
  private paintedTop = 0;
  private cursor?: Box;

  constructor(private readonly onZoom: (box: Box) => void) {
    this.canvas = html('canvas', {
      tabindex: 0, role: 'application',
      'aria-label': 'Flame graph. Arrows move, Enter zooms in, Backspace zooms out, Escape resets',
      onpointermove: (event: PointerEvent) => this.pointAt(this.boxAt(event), event),
      onpointerleave: () => this.pointAt(undefined),
      onblur: () => this.pointAt(undefined),
      onfocus: () => this.canvas.matches(':focus-visible') && this.pointAt(this.shown?.zoomed),
      onclick: (event: MouseEvent) => {
        const box = this.boxAt(event);
        if (box) onZoom(box);
      },
      onkeydown: (event: KeyboardEvent) => this.onKey(event),
    });
    this.element = html('div', {class: 'flame'}, this.canvas, this.outline);
    this.painter = new Painter(this.canvas);
    new ResizeObserver(() => this.element.clientWidth !== this.width && this.draw())
        .observe(this.element);
    addEventListener('resize', () => this.draw());
    addEventListener('scroll', () => this.canvasTop() !== this.paintedTop && this.paint());
  }

  show(tree: BoxTree, zoomed: Box, matches?: Uint8Array): void {
    this.shown = {tree, zoomed, matches};
    this.draw();
    this.pointAt(undefined);
  }

  private draw(): void {
    this.width = this.element.clientWidth;
    if (!this.shown || this.width === 0) return;
    const {tree, zoomed, matches} = this.shown;
    const rows = layOut(tree, zoomed, this.width);
    this.scene = {selection: tree.selection, rows, zoomedRow: zoomed.path().length - 1, matches};
    const height = rows.length * ROW_HEIGHT;
    styled(this.element, {height: `${height}px`});
    styled(this.canvas, {height: `${Math.min(height, innerHeight)}px`});
    this.paint();
  }

  private canvasTop(): number {
    return this.canvas.getBoundingClientRect().top - this.element.getBoundingClientRect().top;
  }

  private paint(): void {
    if (!this.scene) return;
    this.paintedTop = this.canvasTop();
    this.painter.paint(this.scene, this.width, this.canvas.clientHeight, this.paintedTop);
  }

  private boxAt(event: MouseEvent): Box | undefined {
    const {left, top} = this.element.getBoundingClientRect();
    const x = event.clientX - left;
    return this.scene?.rows[Math.floor((event.clientY - top) / ROW_HEIGHT)]
        ?.find(placed => x >= placed.x && x < placed.x + placed.width)?.box;
  }

  private rowOf(box: Box): Placed[] {
    return this.scene?.rows[box.path().length - 1] ?? [];
  }

  /** Without a pointer, the box is scrolled into sight and the tooltip goes under it. */
  private pointAt(box: Box | undefined, pointer?: MouseEvent): void {
    const placed = box && this.rowOf(box).find(one => one.box === box);
    this.cursor = placed?.box;
    this.outline.hidden = !placed;
    styled(this.canvas, {cursor: placed ? 'pointer' : ''});
    if (!box || !placed || !this.shown) return hideTooltip();
    styled(this.outline, {
      left: `${placed.x}px`, width: `${Math.max(1, placed.width - 1)}px`,
      top: `${(box.path().length - 1) * ROW_HEIGHT}px`, height: `${ROW_HEIGHT - 1}px`,
    });
    if (!pointer) this.outline.scrollIntoView({block: 'nearest'});
    const {left, bottom} = this.outline.getBoundingClientRect();
    showTooltip(pointer?.clientX ?? left, pointer?.clientY ?? bottom - 6,
        describeBox(this.shown.tree, box, this.shown.zoomed));
  }

  private onKey(event: KeyboardEvent): void {
    if (!this.shown || event.altKey || event.ctrlKey || event.metaKey) return;
    const {tree, zoomed} = this.shown;
    const box = this.cursor ?? zoomed;
    const row = this.rowOf(box).flatMap(placed => placed.box ?? []);
    const below = this.scene?.rows[box.path().length] ?? [];
    const moves: Record<string, Box | undefined> = {
      ArrowUp: box.parent,
      ArrowDown: below.find(placed => placed.box?.parent === box)?.box,
      ArrowLeft: row[row.indexOf(box) - 1],
      ArrowRight: row[row.indexOf(box) + 1],
    };
    const zooms: Record<string, Box> = {
      Enter: box, ' ': box, Backspace: zoomed.parent ?? zoomed, Escape: tree.root,
    };
    if (event.key in zooms) this.onZoom(zooms[event.key]);
    else if (!(event.key in moves)) return;
    this.pointAt(zooms[event.key] ?? moves[event.key] ?? box);
    event.preventDefault();
  }
}
