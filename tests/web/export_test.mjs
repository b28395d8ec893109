// The page of `wideprof export -f html`, and so the flame graph, in a real browser.

import assert from 'node:assert/strict';
import {readFileSync, writeFileSync} from 'node:fs';
import {after, before, describe, it} from 'node:test';

import {addressOf, colourAt, hover, launch, pointIn, shows, tableRows, tooltip, withPage} from './browser.mjs';
import {at, kernel, MARKUP, run, seeded, unnamed, writeDump} from './dumps.mjs';

const main = at(['main', '/src/main.c', 7]);
// 200 samples of CPU time: the first second is the server's, the second mostly the backup's.
const KNOWN = [
  {count: 60, frames: [main, 'Serve', at(['Peek', '/src/peek.h', 3], ['Parse', '/src/parse.c', 42])]},
  {count: 40, frames: [main, 'Serve', 'Serve', kernel('vfs_write')], timeMs: 600},
  {count: 20, frames: [main, 'Serve'], timeMs: 1000, tid: 11, thread: 'worker'},
  {count: 50, frames: ['Copy', 'Parse'], timeMs: 1200, pid: 20, process: 'backup'},
  {count: 30, frames: [unnamed(0x1234)], timeMs: 1700, pid: 20, process: 'backup', end: 2},
  {count: 3, frames: [main, 'Grow'], event: 1, weight: 2e6},
];

function exported(dump) {
  run('wideprof', 'export', dump, '-o', `${dump}.html`);
  return `file://${dump}.html`;
}

function compared(...dumps) {
  run('wideprof', 'diff', ...dumps, '-f', 'html', '-o', `${dumps[1]}.html`);
  return `file://${dumps[1]}.html`;
}

/** Recursive, with inlined calls, unequal weights and more samples than one window of a walk. */
function randomStacks(seed) {
  const random = seeded(seed);
  const location = () => [`f${Math.min(random(30), random(30))}`, 'f.c', random(2)];
  const frame = () => random(5) ? at(location()) : at(location(), location());
  let frames = [];
  return Array.from({length: 3000}, (_, i) => {
    frames = [...frames.slice(0, random(6)), ...Array.from({length: 1 + random(2)}, frame)];
    if (seed === 2 && random(20) === 0) frames.push('f3');
    const pid = 1 + random(3);
    return {frames, pid, process: `p${pid}`, timeMs: i, count: 3, weight: 1e6 << random(3), end: random(9) ? 0 : 2};
  });
}

describe('the HTML export', () => {
  let browser, context, known;
  before(async () => {
    known = exported(writeDump('known', KNOWN, {
      events: [['cpu', 'nanoseconds'], ['memory', 'bytes']],
      lost: {buffer_full: 50}, notices: ['kernel symbols are hidden'],
    }));
    browser = await launch();
    context = await browser.newContext({viewport: {width: 1200, height: 800}, offline: true});
  });
  after(() => browser?.close());

  const open = (url, steps) => withPage(context, url.split('#')[0], async page => {
    await page.goto(url);
    await page.locator('.toolbar, .error').waitFor();
    await steps(page);
  });

  it('tells share, value, binary, file and line', () => open(known, async page => {
    await shows(page, '.summary', '2.00 s of CPU time in 200 samples');
    assert.deepEqual(await hover(page, 4, 0.1), {
      name: 'Parse', tags: '', Total: '30.0% · 600 ms · 60 samples', Self: '0.0% · 0 samples',
      Binary: '/opt/shop/app', Source: '/src/parse.c:42',
    });
    assert.equal((await hover(page, 3, 0.59)).Self, '10.0% · 200 ms · 20 samples');
  }));

  it('tells the kinds of frame apart', () => open(known, async page => {
    const colours = new Set([String(await colourAt(page, 4, 0.1))]);
    for (const [row, share, name, tags] of [
      [1, 0.1, 'app', 'process'], [5, 0.1, 'Peek', 'inlined'], [5, 0.4, 'vfs_write', 'kernel'],
      [2, 0.9, '[broken]', 'broken stack'], [3, 0.9, '[libgone.so]', 'no symbol'],
    ]) {
      const found = await hover(page, row, share);
      assert.deepEqual([found.name, found.tags], [name, tags]);
      colours.add(String(await colourAt(page, row, share)));
    }
    assert.equal(colours.size, 6);
  }));

  it('shows losses, broken stacks and missing symbols', () => open(known, async page => {
    const text = await page.locator('.notices').textContent();
    for (const part of [/20\.0% of the cpu samples \(50\): buffer full/, /\[broken\]/, /libgone\.so/, /hidden/]) {
      assert.match(text, part);
    }
  }));

  it('zooms, and keeps that through Back and a reload', () => open(known, async page => {
    await page.mouse.click(...await pointIn(page, 4, 0.4));
    assert.equal((await hover(page, 5, 0.95)).name, 'vfs_write');
    await page.reload();
    assert.equal((await hover(page, 5, 0.05)).name, 'vfs_write');
    await page.goBack();
    await page.getByText('Reset zoom').waitFor({state: 'hidden'});
    assert.equal((await hover(page, 5, 0.06)).name, 'Peek');
  }));

  it('counts a sample once in the share that a search matches', () => open(known, async page => {
    const plain = await colourAt(page, 3, 0.1);
    for (const [search, result] of [
      ['/(/', 'Not a regular'], ['"Pars"', 'No match'], ['/^(Peek|vfs)/', '50.0% matched'],
      ['"Parse"', '55.0% matched'], ['sERv', '60.0% matched'],
    ]) {
      await page.getByLabel('Search').fill(search);
      await shows(page, '.matched', result);
    }
    assert.notDeepEqual(await colourAt(page, 3, 0.1), plain);
    assert.match(await addressOf(page), /#search=sERv$/);
  }));

  it('inverts', () => open(`${known}#view=inverted`, async page => {
    const names = [];
    for (const row of [1, 2, 3, 4, 5]) names.push((await hover(page, row, 0.1)).name);
    assert.deepEqual(names, ['Peek', 'Parse', 'Serve', 'main', 'app']);
    assert.match((await hover(page, 1, 0.4)).Total, /^25\.0%/);
  }));

  it('chooses event, process and thread', () => open(known, async page => {
    await page.getByLabel('Process').selectOption({label: 'app (60.0%)'});
    await shows(page, '.summary', 'in 120 samples');
    await page.getByLabel('Thread').selectOption({label: 'worker 10/11 (10.0%)'});
    await shows(page, '.summary', 'in 20 samples');
    await page.getByLabel('Event').selectOption('memory');
    await shows(page, '.empty', 'No samples');
    await page.getByLabel('Thread').selectOption('');
    await shows(page, '.summary', '6.00 MB of memory in 3 samples');
  }));

  it('chooses a range of time by dragging', () => open(known, async page => {
    const {x, y, width} = await page.locator('.plot').boundingBox();
    await page.mouse.move(x + 0.61 * width, y + 9);
    await page.mouse.down();
    await page.mouse.move(x + 0.84 * width, y + 9);
    await page.mouse.up();
    assert.match(await addressOf(page), /#from=1.2&to=1.7$/);
    assert.equal((await hover(page, 2, 0.99)).Total, '100.0% · 500 ms · 50 samples');
    await page.getByRole('button', {name: '1.2 s to 1.7 s'}).click();
    await shows(page, '.summary', 'in 200 samples');
  }));

  it('works by keyboard alone', () => open(known, async page => {
    const press = async keys => {
      for (const key of keys.split(' ')) await page.keyboard.press(key);
    };
    await press('/ p e e k');
    await shows(page, '.matched', '30.0% matched');
    await press('Tab ArrowDown ArrowRight ArrowDown Enter');
    assert.equal((await tooltip(page)).name, 'Copy');
    assert.match(await addressOf(page), /zoom=\w+\.\w+$/);
    await press('Escape');
    assert.doesNotMatch(await addressOf(page), /zoom/);
    await page.locator('.plot').focus();
    await press('Home Shift+ArrowRight Enter');
    await shows(page, '.summary', 'in 10 samples');
  }));

  it('follows the dark scheme', () => open(known, async page => {
    assert.ok((await colourAt(page, 0, 0.5)).every(part => part > 180));
    await page.emulateMedia({colorScheme: 'dark'});
    await page.waitForFunction(() =>
        document.querySelector('canvas').getContext('2d').getImageData(500, 1, 1, 1).data[0] < 90);
  }));

  it('scrolls to the end of a stack of 2,000 frames', () => {
    const frames = [...Array(1999).fill('Recurse'), 'Bottom'];
    return open(exported(writeDump('deep', [{frames}])), async page => {
      await page.evaluate(() => scrollTo(0, 1e6));
      assert.equal((await hover(page, 2001, 0.5)).name, 'Bottom');
    });
  });

  it('has the figures of `report`', async () => {
    const dump = writeDump('random', randomStacks(1));
    const url = exported(dump);
    for (const [fragment, ...flags] of [[''], ['&process=p2&from=1&to=2', '--process=p2', '--from=1s', '--to=2s']]) {
      const {rows: expected, total: all} = JSON.parse(run('wideprof', 'report', dump, '--by=function', '--json', ...flags));
      await open(`${url}#view=table${fragment}`, async page => {
        const rows = await tableRows(page);
        assert.equal(rows.length, 30);
        for (const row of rows) {
          const {samples, self, total} = expected.find(({name}) => name === row.Function);
          assert.equal(Number(row.Samples.replace(',', '')), samples);
          assert.ok(Math.abs(parseFloat(row.Self) - 100 * self / all) < 0.051, row.Self);
          assert.ok(Math.abs(parseFloat(row.Total) - 100 * total / all) < 0.051, row.Total);
        }
      });
    }
  });

  it('sorts the table, whose rows lead to the graph', () => open(`${known}#view=table`, async page => {
    assert.equal((await tableRows(page))[0].Function, 'Peek');
    await page.getByRole('button', {name: 'Total'}).click();
    assert.equal((await tableRows(page))[0].Total, '60.0%');
    await page.getByRole('link', {name: 'Copy'}).click();
    await shows(page, '.matched', '25.0% matched');
  }));

  it('colours a comparison, and leaves noise grey', () => {
    const side = (name, counts) => writeDump(name,
        Object.entries(counts).map(([leaf, count]) => ({frames: [leaf], count})));
    const url = compared(side('old', {Same: 500, Grew: 200, Gone: 300}), side('new', {Same: 510, Grew: 490}));
    return open(url, async page => {
      const redness = async share => colourAt(page, 2, share).then(([red, , blue]) => red - blue);
      assert.equal((await hover(page, 2, 0.2)).Change, '+1.0 ptnoise');
      assert.ok(Math.abs(await redness(0.2)) < 15);
      assert.equal((await hover(page, 2, 0.7)).Change, '+29.0 pt');
      assert.ok(await redness(0.7) > 60);
      assert.equal((await hover(page, 2, 0.9)).name, 'Gone');
      assert.ok(await redness(0.9) < -60);
    });
  });

  it('finds the noise that `diff` finds', () => {
    const dumps = [1, 2].map(seed => writeDump(`side${seed}`, randomStacks(seed)));
    const {rows: expected} = JSON.parse(run('wideprof', 'diff', ...dumps, '--json'));
    return open(`${compared(...dumps)}#view=table`, async page => {
      const rows = await tableRows(page);
      assert.deepEqual(rows.map(row => [row.Function, !row['Self change'].endsWith('noise')]),
          expected.map(row => [row.name, row.self.significant]));
      assert.equal(rows[0].Function, 'f3');
      const margin = await page.locator('.change').first().getAttribute('title');
      assert.ok(Math.abs(parseFloat(margin.split('±')[1]) - 100 * expected[0].self.noise) < 0.051, margin);
    });
  });

  it('keeps markup as text', () => {
    const stacks = MARKUP.map((text, i) =>
        ({frames: [at([text, text, 1])], process: text, pid: i + 1, count: 3 - i}));
    const url = exported(writeDump('markup', stacks, {host: MARKUP[1], notices: MARKUP}));
    return open(`${url}#process=${encodeURIComponent(MARKUP[0])}`, async page => {
      assert.equal((await hover(page, 2, 0.5)).Source, `${MARKUP[0]}:1`);
      assert.ok((await page.title()).startsWith(MARKUP[1]));
      await page.getByLabel('Process').selectOption('');
      await page.getByRole('button', {name: 'Top table'}).click();
      assert.deepEqual((await tableRows(page)).map(row => row.Function), MARKUP);
      assert.equal(await page.locator('img, body script, a b').count(), 0);
    });
  });

  it('has a policy that stops foreign code and requests', async () => {
    const page = await context.newPage();
    await page.goto(known);
    const stopped = await page.evaluate(() => new Promise(resolve => {
      const directives = [];
      addEventListener('securitypolicyviolation',
          event => directives.push(event.effectiveDirective) === 2 && resolve(directives.sort()));
      fetch('data:,x').catch(() => {});
      try {
        document.body.innerHTML = '<b>';
      } catch {}
    }));
    assert.deepEqual(stopped, ['connect-src', 'require-trusted-types-for']);
    await page.close();
  });

  it('copes with no samples, a wrong fragment and a cut file', async () => {
    await open(exported(writeDump('empty', [])), page => shows(page, '.empty', 'No samples'));
    await open(`${known}#view=x&zoom=..%&from=y&sort=-`, page => shows(page, '.summary', '200 samples'));
    const cut = new URL(`${known}.cut.html`);
    writeFileSync(cut, readFileSync(new URL(known)).subarray(0, -60));
    await open(cut.href, page => shows(page, '.error', 'Export it again'));
  });
});
