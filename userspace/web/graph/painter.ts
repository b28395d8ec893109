// Draws the rows that are in sight.

import {formatPercent, formatPoints} from '../common/format';
import {Box} from './boxes';
import {changeOf} from './change';
import {colourOf, colourOfChange, faintColour, matchColour, textColour} from './colours';
import {Kind} from './data';
import {fitName} from './labels';
import {Placed, ROW_HEIGHT} from './layout';
import {Selection} from './selection';

export interface Scene {
  selection: Selection;
  rows: Placed[][];
  /** The rows above this one are ancestors of the zoomed box. */
  zoomedRow: number;
  /** For each function, whether it matches the search; absent if there is none. */
  matches?: Uint8Array;
}

const FONT = '12px system-ui, sans-serif';
const PADDING = 5;
const LEAST_LABELLED = 32;
const LEAST_WITH_FIGURE = 170;

export class Painter {
  private readonly context: CanvasRenderingContext2D;
  private readonly letterWidths = new Map<string, number>();
  /** For each function, plain and inlined. */
  private colours: (string | undefined)[] = [];

  constructor(private readonly canvas: HTMLCanvasElement) {
    this.context = canvas.getContext('2d')!;
  }

  /** `top` is how far down the whole graph the canvas begins. */
  paint(scene: Scene, width: number, height: number, top: number): void {
    const {canvas, context} = this;
    const scale = devicePixelRatio;
    const snap = (at: number) => Math.round(at * scale) / scale;
    // Setting a size takes a new buffer, even if the size is the same.
    if (canvas.width !== Math.round(width * scale)) canvas.width = Math.round(width * scale);
    if (canvas.height !== Math.round(height * scale)) canvas.height = Math.round(height * scale);
    context.setTransform(scale, 0, 0, scale, 0, 0);
    context.clearRect(0, 0, width + 1, height + 1);
    context.font = FONT;
    this.colours = new Array(2 * scene.selection.data.funcs.length);

    const end = Math.min(scene.rows.length, Math.ceil((top + height) / ROW_HEIGHT));
    for (let row = Math.max(0, Math.floor(top / ROW_HEIGHT)); row < end; row++) {
      const y = snap(row * ROW_HEIGHT - top);
      for (const {box, x, width} of scene.rows[row]) {
        const match = !!box && scene.matches?.[box.func] === 1;
        const gap = width >= 3 ? 1 / scale : 0;
        context.globalAlpha = row < scene.zoomedRow || (scene.matches && !match) ? 0.4 : 1;
        context.fillStyle = !box ? faintColour() : match ? matchColour() : this.fill(scene, box);
        context.fillRect(snap(x), y, snap(x + width) - snap(x) - gap, ROW_HEIGHT - 1);
        if (!box || width < LEAST_LABELLED) continue;
        context.globalAlpha = context.globalAlpha < 1 ? 0.7 : 1;
        this.label(scene.selection, box, x + PADDING, y + 14, width - 2 * PADDING);
      }
    }
  }

  private fill({selection}: Scene, box: Box): string {
    const change = changeOf(selection, side => box.sum(side));
    if (change) return colourOfChange(change);
    return this.colours[2 * box.func + Number(box.inlined)] ??=
        colourOf(selection.data.funcs[box.func], box.inlined);
  }

  private label(selection: Selection, box: Box, x: number, y: number, room: number): void {
    const {context} = this;
    const {name, kind} = selection.data.funcs[box.func];
    context.fillStyle = textColour();
    const text = fitName(name, room, this.widthOf);
    const style = box.inlined ? 'italic ' : kind === Kind.Process ? '600 ' : '';
    if (style) context.font = style + FONT;
    context.fillText(text, x, y, room);
    const used = room < LEAST_WITH_FIGURE ? room : context.measureText(text).width;
    if (style) context.font = FONT;
    if (room - used < 70 || !box.parent) return;

    const change = changeOf(selection, side => box.sum(side));
    if (change?.noise) return;
    const figure = change ? formatPoints(change.now - change.before) :
                            formatPercent(box.room / selection.now.all.value);
    context.globalAlpha *= 0.72;
    context.fillText(figure, x + used + 8, y);
  }

  private readonly widthOf = (letter: string): number => {
    let width = this.letterWidths.get(letter);
    if (width === undefined) {
      this.letterWidths.set(letter, width = this.context.measureText(letter).width);
    }
    return width;
  };
}
