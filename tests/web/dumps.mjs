// Dumps whose content is known, and the programs that read them.

import {execFileSync} from 'node:child_process';
import {mkdtempSync, rmSync, writeFileSync} from 'node:fs';
import {tmpdir} from 'node:os';
import {join} from 'node:path';
import {fileURLToPath} from 'node:url';

export const BUILD = fileURLToPath(new URL('../../build', import.meta.url));
export const scratch = mkdtempSync(join(tmpdir(), 'wideprof-web-'));
process.on('exit', () => rmSync(scratch, {recursive: true}));

export function run(program, ...words) {
  const env = {...process.env, XDG_CACHE_HOME: scratch, DEBUGINFOD_URLS: ''};
  return execFileSync(join(BUILD, 'bin', program), words,
      {cwd: scratch, env, encoding: 'utf8', stdio: 'pipe', maxBuffer: 1 << 30});
}

// A frame is a function's name, or one of these. A location is [function, file, line].
const APP = [0, '/opt/shop/app'];
export const at = (...innermostFirst) => ({binary: APP, offset: 0, locations: innermostFirst});
export const kernel = name => ({...at([name, '', 0]), binary: [1, '[kernel]']});
export const unnamed = offset => ({binary: [0, '/opt/shop/libgone.so'], offset, locations: []});

/** Each of `stacks` makes `count` samples, 10 ms apart from its `timeMs` on. */
export function writeDump(name, stacks, header = {}) {
  const tables = {binaries: new Map(), frames: new Map(), threads: new Map()};
  const idIn = (table, entry) => {
    const key = JSON.stringify(entry);
    return table.get(key) ?? table.set(key, table.size).get(key);
  };
  const frameId = frame => {
    const {binary, offset, locations} = typeof frame === 'string' ? at([frame, '', 0]) : frame;
    return idIn(tables.frames, [idIn(tables.binaries, binary), offset, locations]);
  };
  const samples = stacks.flatMap(({
    frames, count = 1, process = 'app', pid = 10, tid = pid, thread = process,
    timeMs = 0, event = 0, weight = 1e7, end = 0,
  }) => Array.from({length: count}, (_, i) => ({
    timeMs: timeMs + 10 * i, weight, event, end,
    thread: idIn(tables.threads, [pid, tid, process, thread]), stack: frames.map(frameId),
  }))).sort((a, b) => a.timeMs - b.timeMs);
  const dump = {
    host: 'web1', platform: 'Some CPU', labels: {}, startMs: 1.8e12, lost: {}, notices: [],
    counters: {}, events: [['cpu', 'nanoseconds']], durationMs: (samples.at(-1)?.timeMs ?? 0) + 10,
    ...header, samples,
  };
  for (const [key, table] of Object.entries(tables)) dump[key] = [...table.keys()].map(JSON.parse);
  const path = join(scratch, `${name}.wprof`);
  writeFileSync(path, execFileSync(join(BUILD, 'bin/write_dump'), {input: JSON.stringify(dump)}));
  return path;
}

/** A seeded source of whole numbers below a limit. */
export function seeded(seed) {
  return limit => (seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0, (seed >>> 8) % limit);
}

export const MARKUP = [
  '<img src=x onerror=alert(1)>', '</script><script>alert(2)</script>', '"><b>bold</b>&amp;<!--',
];
