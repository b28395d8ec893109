// Prints how many ms `go tool pprof -http` takes from its start to a drawn flame graph:
//   node time_peer.mjs FILE.pprof

import {spawn} from 'node:child_process';
import {once} from 'node:events';
import {createServer} from 'node:net';
import {setTimeout as sleep} from 'node:timers/promises';

import {launch} from './browser.mjs';

const browser = await launch();
const page = await browser.newPage({viewport: {width: 1600, height: 1000}});
const probe = createServer().listen(0, '127.0.0.1');
await once(probe, 'listening');
const address = `127.0.0.1:${probe.address().port}`;
await once(probe.close(), 'close');

const start = performance.now();
const pprof = spawn('go', ['tool', 'pprof', '-symbolize=none', '-no_browser', `-http=${address}`, process.argv[2]],
    {stdio: 'ignore', detached: true});
try {
  while (!await fetch(`http://${address}/none`, {redirect: 'manual'}).catch(() => false)) {
    if (pprof.exitCode !== null) throw new Error('go tool pprof ended');
    await sleep(10);
  }
  await page.goto(`http://${address}/ui/flamegraph`, {timeout: 300_000});
  await page.locator('#chart rect, #stack-chart .boxbg').first().waitFor({state: 'attached', timeout: 300_000});
  await page.evaluate(() => new Promise(resolve => requestAnimationFrame(() => setTimeout(resolve))));
  console.log(performance.now() - start);
} finally {
  process.kill(-pprof.pid);
  await browser.close();
}
