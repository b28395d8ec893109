// Fits names into boxes. The end of a C++ or Rust name says most, so the rest goes first.

/** "std::vector<int>::push_back(int const&)" gives "std::vector::push_back". */
function withoutArguments(name: string): string {
  let kept = '';
  let depth = 0;
  for (const part of name.replaceAll('(anonymous namespace)::', '')
           .split(/(operator(?:\(\)|[-<>=]+)|->|[<>()])/)) {
    if (part === '<' || part === '(') depth++;
    else if (part === '>' || part === ')') depth--;
    else if (depth === 0) kept += part;
  }
  return depth === 0 && /^\w/.test(kept) ? kept.replace(/( const| &+)+$/, '') : name;
}

/** The longest form of the name that `widthOf` finds no wider than `room`. */
export function fitName(name: string, room: number, widthOf: (letter: string) => number): string {
  const fitting = (text: string, room: number) => {
    let length = 0;
    for (const letter of text) {
      if ((room -= widthOf(letter)) < 0) break;
      length += letter.length;
    }
    return length;
  };
  if (fitting(name, room) === name.length) return name;
  const scopes = (/::|\w\(/.test(name) ? withoutArguments(name) : name).split('::');
  for (let first = Math.max(0, scopes.length - 4); first < scopes.length; first++) {
    name = scopes.slice(first).join('::');
    if (fitting(name, room) === name.length) return name;
  }
  const length = fitting(name, room - widthOf('…'));
  return length < 3 ? '' : `${name.slice(0, length)}…`;
}
