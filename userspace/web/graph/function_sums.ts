// Each function's own samples, and those with it anywhere in the stack.

import {Change, changeOf, rankOf} from './change';
import {Func, Kind} from './data';
import {Selection, Side, Sum} from './selection';

export interface FunctionRow {
  func: Func;
  self: number;
  total: number;
  /** How many make up `self`. */
  samples: number;
  /** Only in a comparison. */
  change?: {self: Change, total: Change};
}

export interface FunctionSums {
  unit: string;
  /** The value of all samples. */
  whole: number;
  /** The heaviest first, or in a comparison the real changes. */
  rows: FunctionRow[];
}

function sumByFunc({data}: Selection, side: Side): {self: Sum[], total: Sum[]} {
  const {count, frame, firstStack, endStack, leaf} = data.stacks;
  const [self, total] = [0, 0].map(() => data.funcs.map(() => new Sum()));
  for (let stack = 0; stack < count; stack++) {
    side.add(stack, stack + 1, self[data.frames.func[frame[leaf[stack]]]]);
  }
  // A recursive call's stacks lie within those of the call above it, which has counted them.
  const countedUntil = new Int32Array(data.funcs.length);
  for (let node = 1; node < frame.length; node++) {
    const func = data.frames.func[frame[node]];
    if (firstStack[node] < countedUntil[func]) continue;
    side.add(firstStack[node], countedUntil[func] = endStack[node], total[func]);
  }
  return {self, total};
}

export function sumFunctions(selection: Selection): FunctionSums {
  const now = sumByFunc(selection, selection.now);
  const before = selection.before && sumByFunc(selection, selection.before);
  const change = (part: 'self' | 'total', id: number) =>
      changeOf(selection, side => (side === selection.now ? now : before!)[part][id])!;
  const rows = selection.data.funcs.flatMap((func, id): FunctionRow | [] => {
    // A process or a mark is listed only for samples that have no frames.
    const total = func.kind < Kind.Process ? 'total' : 'self';
    if (!now[total][id].count && !before?.[total][id].count) return [];
    return {
      func, self: now.self[id].value, total: now[total][id].value, samples: now.self[id].count,
      change: before && {self: change('self', id), total: change(total, id)},
    };
  });
  // As `wideprof diff` has them: changed in themselves, then in their totals, then the noise.
  const rank = ({change}: FunctionRow) =>
      rankOf(change!.self) + (change!.self.noise && change!.total.noise ? 0 : 1);
  rows.sort(before ? (a, b) => rank(b) - rank(a) :
                     (a, b) => b.self - a.self || b.total - a.total);
  return {unit: selection.series.unit, whole: selection.now.all.value, rows};
}
