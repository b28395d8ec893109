// Reads the stacks and samples that exporters/html/graph_data.h describes.

export enum Kind { Native, Kernel, Runtime, Unnamed, Process, Broken, Truncated, Root }

/** What one box stands for: a function, a process, or the mark of an incomplete stack. */
export interface Func {
  name: string;
  /** Its path; for a mark, the reason. */
  binary: string;
  kind: Kind;
}

/** One event of one side of a comparison. */
export interface Series {
  baseline: boolean;
  event: string;
  unit: string;
}

export interface Thread {
  process: string;
  name: string;
  pid: number;
  tid: number;
}

/**
 * Stacks as a tree in preorder, under node 0. Siblings may be of one function. The stacks through a
 * node are those from its `firstStack` up to its `endStack`, so a difference of two running sums
 * gives its weight under any selection.
 */
export interface Stacks {
  count: number;
  frame: Int32Array;
  parent: Int32Array;
  firstStack: Int32Array;
  endStack: Int32Array;
  /** For each stack, and one more: the first node that no earlier stack has. */
  firstNode: Int32Array;
  leaf: Int32Array;
}

export interface GraphData {
  title: string;
  subtitle: string;
  notices: string[];
  durationMs: number;
  /** How many standard deviations a change must exceed to be more than noise. */
  deviations: number;
  series: Series[];
  funcs: Func[];
  frames: {func: Int32Array, file: string[], line: Int32Array, inlined: Uint8Array};
  threads: Thread[];
  stacks: Stacks;
  samples: Record<'series' | 'thread' | 'stack', Int32Array> &
      Record<'timeMs' | 'value' | 'count', Float64Array>;
}

class Reader {
  private at = 0;

  constructor(private readonly bytes: Uint8Array) {}

  number(): number {
    let byte = this.bytes[this.at++];
    let value = byte & 127;
    for (let shift = 7; byte > 127 && shift < 28; shift += 7) {
      value |= ((byte = this.bytes[this.at++]) & 127) << shift;
    }
    for (let scale = 2 ** 28; byte > 127; scale *= 128) {
      value += ((byte = this.bytes[this.at++]) & 127) * scale;
    }
    return value;
  }

  text(): string {
    const size = this.number();
    return new TextDecoder().decode(this.bytes.subarray(this.at, this.at += size));
  }

  list<T>(read: () => T): T[] {
    return Array.from({length: this.number()}, read);
  }

  column(count: number): Int32Array {
    const values = new Int32Array(count);
    for (let i = 0; i < count; i++) values[i] = this.number();
    return values;
  }

  deltas(count: number): Float64Array {
    const values = new Float64Array(count);
    for (let i = 0, value = 0; i < count; i++) {
      const code = this.number();
      values[i] = value += code % 2 ? -(code + 1) / 2 : code / 2;
    }
    return values;
  }

  get finished(): boolean {
    return this.at === this.bytes.length;
  }
}

function readStacks(reader: Reader, frameCount: number): Stacks {
  const count = reader.number();
  const nodes = reader.number() + 1;
  const lengths = reader.column(2 * count);
  const [frame, parent, firstStack, endStack] = [0, 0, 0, 0].map(() => new Int32Array(nodes));
  const firstNode = new Int32Array(count + 1);
  const leaf = new Int32Array(count);
  const lastCallee = new Int32Array(frameCount);
  let current = 0;
  let added = 1;
  for (let stack = 0; stack < count; stack++) {
    for (let left = lengths[2 * stack]; left > 0; left--) {
      endStack[current] = stack;
      current = parent[current];
    }
    firstNode[stack] = added;
    for (let left = lengths[2 * stack + 1]; left > 0; left--) {
      const code = reader.number();
      if (code !== 0) lastCallee[frame[current]] = code;
      frame[added] = lastCallee[frame[current]];
      parent[added] = current;
      firstStack[added] = stack;
      current = added++;
    }
    leaf[stack] = current;
  }
  for (; current !== 0; current = parent[current]) endStack[current] = count;
  endStack[0] = count;
  firstNode[count] = nodes;
  return {count, frame, parent, firstStack, endStack, firstNode, leaf};
}

export function readGraphData(bytes: Uint8Array): GraphData {
  const reader = new Reader(bytes);
  if (reader.text() !== 'wideprof graph') throw new Error('This is not the data of a graph.');
  const [title, subtitle] = [reader.text(), reader.text()];
  const notices = reader.list(() => reader.text());
  const durationMs = reader.number();
  const deviations = reader.number() / 1e6;
  const series = reader.list(
      () => ({baseline: reader.number() === 1, event: reader.text(), unit: reader.text()}));

  const names = reader.text().split('\n');
  const name = () => names[reader.number()];
  const funcs = reader.list(() => ({name: name(), binary: name(), kind: reader.number()}));
  const frameCount = reader.number();
  const frames = {
    func: reader.column(frameCount),
    file: Array.from({length: frameCount}, name),
    line: reader.column(frameCount),
    inlined: Uint8Array.from(reader.column(frameCount)),
  };
  const threads = reader.list(
      () => ({process: name(), name: name(), pid: reader.number(), tid: reader.number()}));
  const stacks = readStacks(reader, frameCount);

  const count = reader.number();
  let unseen = 0;
  const samples = {
    series: reader.column(count),
    thread: reader.column(count),
    stack: reader.column(count).map(code => code === 0 ? unseen++ : code - 1),
    timeMs: reader.deltas(count),
    value: reader.deltas(count),
    count: reader.deltas(count),
  };
  if (!reader.finished) throw new Error('The data of the graph is damaged or cut short.');
  return {
    title, subtitle, notices, durationMs, deviations, series, funcs, frames, threads, stacks, samples,
  };
}
