// A real `wideprof-fleet serve` on a store of our making.

import {execFileSync, spawn} from 'node:child_process';
import {once} from 'node:events';
import {join} from 'node:path';
import {createInterface} from 'node:readline';

import {BUILD, run, scratch} from './dumps.mjs';

/** Runs the demo's daemons and services for a moment, and returns the store. It needs root. */
export function demoStore() {
  const folder = join(scratch, 'demo');
  execFileSync(join(BUILD, '../scripts/fleet-demo'),
      ['--dir', folder, '--no-serve', '--seconds', '3', '--hz', '1999'], {stdio: 'pipe'});
  return join(folder, 'store');
}

export function storeOf(name, dumps) {
  const store = join(scratch, name);
  run('wideprof-fleet', 'ingest', '--store', store, ...dumps);
  return store;
}

/** Returns the server's `url`, and `stop`. */
export async function serve(store) {
  const server = spawn(join(BUILD, 'bin/wideprof-fleet'),
      ['serve', '--store', store, '--listen', '127.0.0.1:0'], {stdio: ['ignore', 'pipe', 'pipe']});
  let complaints = '';
  server.stderr.on('data', text => complaints += text);
  const ended = once(server, 'exit');
  process.on('exit', () => server.kill());
  for await (const url of createInterface(server.stdout)) {
    return {url: new URL(url).href, stop: () => (server.kill(), ended)};
  }
  throw new Error(`wideprof-fleet serve ended: ${complaints}`);
}
