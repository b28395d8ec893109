// Which functions a search matches, and how many of the samples have one of them.

import {Func, Kind} from './data';
import {Selection, Side, Sum} from './selection';

export type NameTest = (name: string) => boolean;

/** Part of a name in any case, "a whole name", or /a regular expression/. Undefined if that is bad. */
export function nameTest(search: string): NameTest | undefined {
  const inner = search.slice(1, -1);
  if (/^".+"$/.test(search)) return name => name === inner;
  if (/^\/.+\/$/.test(search)) {
    try {
      const pattern = new RegExp(inner);
      return name => pattern.test(name);
    } catch {
      return undefined;
    }
  }
  const part = search.toLowerCase();
  return name => name.toLowerCase().includes(part);
}

export function findMatches(funcs: Func[], test: NameTest): Uint8Array {
  return Uint8Array.from(funcs, ({name, kind}) => Number(kind !== Kind.Root && test(name)));
}

/** Each sample counts once, however many of its frames match. */
export function sumMatches({data}: Selection, matches: Uint8Array, side: Side): Sum {
  const {frame, firstStack, endStack, firstNode} = data.stacks;
  const sum = new Sum();
  for (let node = 1; node < frame.length;) {
    if (matches[data.frames.func[frame[node]]]) {
      side.add(firstStack[node], endStack[node], sum);
      node = firstNode[endStack[node]];
    } else {
      node++;
    }
  }
  return sum;
}
