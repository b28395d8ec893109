// The tree of a flame graph. A box finds its children only when it is wide enough to be drawn, so
// the cost follows what is in sight and not the size of the profile.

import {Func} from './data';
import {Selection, Side, Sum} from './selection';

export class Box {
  /** Widest first. */
  children?: Box[];
  room = 0;
  inlined = true;
  /** This box's part of `members`, which it shares with others. */
  start = 0;
  end = 0;
  /** Triples of a node, and the first and the end of the stacks that it stands for. */
  members!: Int32Array;

  constructor(readonly func: number, readonly parent?: Box) {}

  /** From the root down to this box. */
  path(): Box[] {
    const path: Box[] = [];
    for (let box: Box | undefined = this; box; box = box.parent) path.push(box);
    return path.reverse();
  }

  sum(side: Side): Sum {
    const sum = new Sum();
    for (let i = this.start; i < this.end; i += 3) {
      side.add(this.members[i + 1], this.members[i + 2], sum);
    }
    return sum;
  }
}

/** Stands for a function in a URL. Unlike an index, it means the same in another profile. */
function tokenOf({name, kind, binary}: Func): string {
  let hash = kind;
  for (const letter of name + binary) hash = Math.imul(hash ^ letter.charCodeAt(0), 16777619);
  return (hash >>> 0).toString(36);
}

/** Making a typed array costs more than expanding a narrow box, so many boxes share one. */
const MEMBERS_AT_A_TIME = 1 << 16;

export class BoxTree {
  readonly root = new Box(0);
  private readonly boxOfFunc: (Box | undefined)[];
  private found = new Int32Array(3 << 10);
  private foundEnd = 0;
  private members = new Int32Array();
  private taken = 0;

  /** An inverted tree starts at the leaves, and goes on to their callers. */
  constructor(readonly selection: Selection, readonly inverted: boolean) {
    const {stacks, funcs} = selection.data;
    this.boxOfFunc = new Array(funcs.length).fill(undefined);
    const members = Int32Array.of(0, 0, stacks.count);
    Object.assign(this.root, {members, end: 3, room: selection.room[stacks.count], inlined: false});
  }

  childrenOf(box: Box): Box[] {
    if (!box.children) {
      this.foundEnd = 0;
      if (this.inverted) this.findCallers(box);
      else this.findCallees(box);
      box.children = this.groupFound(box);
    }
    return box.children;
  }

  /** What `box.sum` holds of the samples that were taken in the box's own code. */
  selfOf(box: Box, side: Side): Sum {
    const self = box.sum(side);
    for (const child of this.childrenOf(box)) {
      const {value, count} = child.sum(side);
      self.value -= value;
      self.count -= count;
    }
    return self;
  }

  /** The frame, and so the line, that has most of the box's samples. */
  busiestFrame(box: Box): number {
    const {room, data} = this.selection;
    const rooms = new Map<number, number>();
    for (let i = box.start; i < box.end; i += 3) {
      const frame = data.stacks.frame[box.members[i]];
      rooms.set(frame, (rooms.get(frame) ?? 0) + room[box.members[i + 2]] - room[box.members[i + 1]]);
    }
    return [...rooms].reduce((best, next) => next[1] > best[1] ? next : best)[0];
  }

  addressOf(box: Box): string {
    return box.path().slice(1).map(step => tokenOf(this.selection.data.funcs[step.func])).join('.');
  }

  /** Goes as far along the address as this tree does. */
  boxAt(address: string): Box {
    let box = this.root;
    for (const token of address ? address.split('.') : []) {
      const child =
          this.childrenOf(box).find(one => tokenOf(this.selection.data.funcs[one.func]) === token);
      if (!child) break;
      box = child;
    }
    return box;
  }

  private findCallees({members, start, end}: Box): void {
    const {firstStack, endStack, firstNode} = this.selection.data.stacks;
    for (let i = start; i < end; i += 3) {
      const after = firstNode[members[i + 2]];
      for (let node = members[i] + 1; node < after; node = firstNode[endStack[node]]) {
        this.find(node, firstStack[node], endStack[node]);
      }
    }
  }

  private findCallers(box: Box): void {
    const {count, leaf, parent} = this.selection.data.stacks;
    if (box === this.root) {
      for (let stack = 0; stack < count; stack++) this.find(leaf[stack], stack, stack + 1);
      return;
    }
    const {members, start, end} = box;
    for (let i = start; i < end; i += 3) {
      const caller = parent[members[i]];
      if (caller !== 0) this.find(caller, members[i + 1], members[i + 2]);
    }
  }

  private find(node: number, firstStack: number, endStack: number): void {
    if (this.selection.room[endStack] === this.selection.room[firstStack]) return;
    if (this.foundEnd === this.found.length) {
      const larger = new Int32Array(2 * this.foundEnd);
      larger.set(this.found);
      this.found = larger;
    }
    this.found[this.foundEnd++] = node;
    this.found[this.foundEnd++] = firstStack;
    this.found[this.foundEnd++] = endStack;
  }

  /** A counting sort by function. */
  private groupFound(parent: Box): Box[] {
    const {room, data: {frames, stacks}} = this.selection;
    const {found, foundEnd, boxOfFunc} = this;
    const boxes: Box[] = [];
    for (let i = 0; i < foundEnd; i += 3) {
      const frame = stacks.frame[found[i]];
      const func = frames.func[frame];
      let box = boxOfFunc[func];
      if (!box) boxes.push(box = boxOfFunc[func] = new Box(func, parent));
      box.room += room[found[i + 2]] - room[found[i + 1]];
      box.inlined &&= frames.inlined[frame] === 1;
      box.end += 3;
    }
    if (this.taken + foundEnd > this.members.length) {
      this.members = new Int32Array(Math.max(foundEnd, MEMBERS_AT_A_TIME));
      this.taken = 0;
    }
    const {members} = this;
    for (const box of boxes) {
      box.members = members;
      box.start = this.taken;
      this.taken += box.end;
      box.end = box.start;
    }
    for (let i = 0; i < foundEnd; i += 3) {
      const box = boxOfFunc[frames.func[stacks.frame[found[i]]]]!;
      for (let part = 0; part < 3; part++) members[box.end++] = found[i + part];
    }
    for (const box of boxes) boxOfFunc[box.func] = undefined;
    return boxes.length < 2 ? boxes : boxes.sort((a, b) => b.room - a.room || a.func - b.func);
  }
}
