// The fleet's pages in a real browser, on a real server and store.

import assert from 'node:assert/strict';
import {readFileSync} from 'node:fs';
import {after, before, describe, it} from 'node:test';

import {addressOf, hover, launch, pointIn, shows, tableRows, withPage} from './browser.mjs';
import {at, MARKUP, run, writeDump} from './dumps.mjs';
import {demoStore, serve, storeOf} from './fleet.mjs';

const MINUTE = 60_000;
const START_MS = (Math.floor(Date.now() / (60 * MINUTE)) - 2) * 60 * MINUTE;
const FORMULA = '=HYPERLINK("x")';
const canRecord = process.getuid() === 0 || !!process.env.CI;

/** Ten minutes of two hosts. web2 spends more in Rank, and the backup runs in the last five. */
function knownDumps() {
  return Array.from({length: 20}, (_, i) => {
    const [minute, second] = [i >> 1, i % 2];
    const search = leaf => ({process: 'search', frames: ['main', 'Query', at([leaf, '/src/q.c', 9])]});
    return writeDump(`window${i}`, [
      {...search('Rank'), count: second ? 60 : 20},
      {...search('Fetch'), count: second ? 30 : 70},
      {...search('Log'), count: 10},
      {process: 'backup', pid: 20, frames: ['main', 'Copy'], count: minute >= 5 ? 50 : 0},
    ], {
      host: `web${1 + second}`, platform: second ? 'Big CPU' : 'Small CPU', labels: {zone: second ? 'west' : 'east'},
      startMs: START_MS + minute * MINUTE, durationMs: MINUTE, lost: second ? {buffer_full: 125} : {},
      counters: {cycles: second ? 3e9 : 1e9, instructions: 2e9},
    });
  });
}

function markupDump() {
  const stacks = [...MARKUP, FORMULA].map((text, i) =>
      ({process: text, pid: i + 1, count: 9 - i, frames: [MARKUP[2], at([text, MARKUP[1], 1])]}));
  return writeDump('markup', stacks,
      {host: MARKUP[0], platform: MARKUP[1], labels: {zone: MARKUP[2]}, startMs: START_MS, counters: {cycles: 9, instructions: 9}});
}

// Each view's fragment, the request that it waits for, and what it says on an empty store.
const VIEWS = [
  ['', 'breakdown', 'no samples yet'],
  ['view=flame', 'graph', 'no samples yet'],
  ['view=table', 'top', 'no samples yet'],
  ['view=calls', 'callgraph', 'no samples yet'],
  ['page=compare&base_filter=host=web1', 'graph', 'no samples yet'],
  ['page=function&name=Rank', 'function', 'no samples yet'],
  ['page=cpi', 'cpi', 'No cycles'],
  ['page=hosts', 'hosts', 'No hosts'],
  ['page=sql&sql=SELECT host FROM samples', 'query', 'No rows'],
];

describe('the fleet pages', () => {
  let browser, context;
  const servers = {};
  before(async () => {
    servers.known = await serve(storeOf('known', knownDumps()));
    servers.markup = await serve(storeOf('markup', [markupDump()]));
    servers.empty = await serve(storeOf('empty', []));
    browser = await launch();
    context = await browser.newContext({viewport: {width: 1300, height: 900}, timezoneId: 'UTC'});
  });
  after(() => Promise.all([browser?.close(), ...Object.values(servers).map(server => server.stop())]));

  const settled = page => page.waitForFunction(() => !document.querySelector('[aria-busy]'));
  const open = (fragment, steps, {url} = servers.known) => withPage(context, url, async page => {
    await page.goto(`${url}#${fragment}`);
    await settled(page);
    await steps(page);
  });
  const click = async (page, name) => {
    const before = await addressOf(page);
    await page.getByRole('link', {name}).or(page.getByRole('button', {name})).first().click();
    await page.waitForFunction(before => location.href !== before, before);
    await page.evaluate(() => new Promise(requestAnimationFrame));
    await settled(page);
  };
  const column = async (page, ...titles) =>
      (await tableRows(page)).map(row => titles.map(title => row[title]).join(' '));
  const downloaded = async (page, name) => {
    const [download] = await Promise.all([page.waitForEvent('download'), page.getByText(name, {exact: true}).click()]);
    return download.path();
  };

  it('lead from the demo fleet\'s overview to its regression\'s source line in four clicks',
      {skip: !canRecord && 'the demo needs root'}, async () => {
    servers.demo = await serve(demoStore());
    const source = readFileSync(new URL('../demo/checkout.c', import.meta.url), 'utf8').split('\n');
    const loop = source.findIndex(text => text.includes('each < kCoupons'));
    await open('', async page => {
      await click(page, 'checkout');
      await page.locator('tr', {has: page.getByRole('link', {name: '1.5', exact: true})}).getByText('Compare').click();
      await shows(page, 'th', 'Self change');
      assert.equal((await tableRows(page))[0].Function, 'ApplyCoupons');
      await click(page, 'ApplyCoupons');
      await page.locator('section', {hasText: 'After'}).locator('.hottest a').first().click();
      await page.reload();
      const [, , line, text] = await page.locator('.chosen').evaluate(row => [...row.cells].map(cell => cell.textContent));
      assert.ok([loop, loop + 1].includes(line - 1), line);
      assert.equal(text, source[line - 1]);

      await click(page, 'Hosts');
      assert.ok((await column(page, 'Host', 'Status')).some(row => /^web1 .*zone=north.* ok$/.test(row)));
    }, servers.demo);
  });

  it('show shares with their samples and errors', () => open('', async page => {
    assert.deepEqual(await column(page, 'Service', 'Share', 'CPU time', 'Samples', 'Error'),
        ['search 80.0% 20.0 s 2,000 ±1.6 pt', 'backup 20.0% 5.00 s 500 ±1.6 pt']);
    await shows(page, '.basis', '25.0 s of CPU time in 2,500 samples · shares ±2.0 pt');
  }));

  it('narrow down by a row, and go back', () => open('by=label.zone', async page => {
    await click(page, 'west');
    await shows(page, '.chip', 'label.zone = west');
    assert.deepEqual(await column(page, 'Service', 'Samples'), ['search 1,000', 'backup 250']);
    await page.goBack();
    await shows(page, 'td', 'east');
    assert.equal(await page.locator('.chip').count(), 0);
  }));

  it('add and remove a filter', () => open('', async page => {
    await page.getByText('+ Filter').click();
    await page.getByLabel('Dimension').selectOption('host');
    await page.locator('datalist [value=web2]').waitFor({state: 'attached'});
    await page.getByLabel('Operator').selectOption('!=');
    await page.getByLabel('Value').fill('web2');
    await page.keyboard.press('Enter');
    await shows(page, '.basis', '1,250 samples');
    await click(page, 'host ≠ web2');
    await shows(page, '.basis', '2,500 samples');
  }));

  it('choose a time on the chart, or by typing it', () => open('', async page => {
    const {x, y, width} = await page.locator('.plot').boundingBox();
    await page.mouse.move(x + 2, y + 9);
    await page.mouse.down();
    await page.mouse.move(x + 0.35 * width, y + 9);
    await page.mouse.up();
    await shows(page, '.basis', 'in 800 samples');
    await page.getByText('Exact times').click();
    await page.getByLabel('To', {exact: true}).fill(new Date(START_MS + 6 * MINUTE).toISOString().slice(0, 16));
    await page.keyboard.press('Enter');
    await shows(page, '.basis', 'in 1,300 samples');
  }));

  it('show a selection as a flame graph, a table and calls', () => open('filter=host=web2&view=flame', async page => {
    const {name, Total} = await hover(page, 4, 0.1);
    assert.deepEqual([name, Total], ['Rank', '48.0% · 6.00 s · 600 samples']);
    await page.mouse.click(...await pointIn(page, 3, 0.1));
    await click(page, 'Source and callers');
    await shows(page, 'h1', 'Query');
    assert.deepEqual(await tableRows(page, '.calls .table:last-child table'),
        [['Rank', '48.0%'], ['Fetch', '24.0%'], ['Log', '8.0%']].map(([Callees, Share]) => ({Callees, Share})));
    await click(page, 'Explore');
    await click(page, 'Top table');
    assert.deepEqual((await column(page, 'Function', 'Self')).slice(0, 2), ['Rank 48.0%', 'Fetch 24.0%']);
    await click(page, 'Call graph');
    assert.equal(await page.locator('.call').count(), 5);
    await page.locator('.call-graph a', {hasText: 'Rank'}).click();
    await shows(page, '.hottest', '48.0%48.0%9');
    await shows(page, '.calls', 'Query');
  }));

  it('download the selection', () => open('filter=service=backup', async page => {
    for (const format of ['pprof', 'folded']) {
      const {rows} = JSON.parse(run('wideprof', 'report', await downloaded(page, format), '--by=function', '--json'));
      assert.deepEqual([rows[0].name, rows[0].samples], ['Copy', 500]);
    }
    assert.match(readFileSync(await downloaded(page, 'CSV'), 'utf8'), /Copy.*500/);
  }));

  it('rank real changes first, and mark noise', () => open('filter=service=search&by=host', async page => {
    await page.locator('tr', {hasText: 'web2'}).getByText('Compare with the rest').click();
    await shows(page, 'th', 'Self change');
    const changes = async () => (await column(page, 'Function', 'Self change')).slice(0, 3);
    assert.deepEqual((await changes()).slice(0, 2).sort(), ['Fetch −40.0 pt', 'Rank +40.0 pt']);
    assert.match((await changes())[2], /0\.00 ptnoise/);
    await click(page, 'Swap sides');
    assert.ok((await changes()).includes('Rank −40.0 pt'));
    await click(page, 'Flame graph');
    assert.match((await hover(page, 4, 0.1)).Change, /40\.0 pt$/);
  }));

  it('compare the later half with the earlier by default', () => open('', async page => {
    await click(page, 'Compare');
    assert.equal((await column(page, 'Function', 'Self change'))[0], 'Copy +33.3 pt');
  }));

  it('show CPI by platform', () => open('page=cpi', async page => {
    assert.deepEqual((await column(page, 'Platform', 'CPI')).filter(row => !/unavailable/.test(row)).sort(), ['Big CPU 1.50', 'Small CPU 0.50']);
  }));

  it('show each host\'s health', () => open('page=hosts', async page => {
    assert.deepEqual((await column(page, 'Platform', 'Samples', 'Lost')).sort(),
        ['Big CPU 1,250 50.0%', 'Small CPU 1,250 0.0%']);
    await page.getByLabel('Search').fill('WEB2');
    await click(page, 'web');
    await shows(page, '.chip', 'host = web2');
  }));

  it('run SQL, and say why a query is refused', () => open('page=sql', async page => {
    await shows(page, '.empty', 'Run a query');
    await click(page, 'Run');
    assert.deepEqual(await column(page, 'service', 'cpu_seconds', 'samples'), ['search 20 2000', 'backup 5 500']);
    for (const sql of ['SELECT nothing FROM samples', 'DROP VIEW samples']) {
      await page.getByLabel('SQL').fill(sql);
      await page.keyboard.press('Control+Enter');
      await shows(page, '.error', /nothing/.test(sql) ? 'nothing' : 'SELECT');
    }
    await page.goBack();
    await page.goBack();
    await shows(page, 'td', 'backup');
  }));

  it('cancel a runaway query, and answer others meanwhile', () => open('page=sql', async page => {
    await page.getByLabel('SQL').fill('SELECT sum(hash(range)) FROM range(1000000000000000)');
    await page.getByRole('button', {name: 'Run'}).click();
    await open('by=platform', other => shows(other, 'td', 'Big CPU'));
    await page.getByRole('button', {name: 'Cancel'}).click();
    await shows(page, '.empty', 'Cancelled');
    await page.getByLabel('SQL').fill('SELECT (1::BIGINT << 60) + 1 AS answer');
    await click(page, 'Run');
    assert.deepEqual(await tableRows(page), [{answer: '1152921504606846977'}]);
  }));

  for (const [fragment, request, whenEmpty] of VIEWS) {
    it(`have empty, loading and error states at #${fragment}`, async () => {
      await open(fragment, page => shows(page, '.empty', whenEmpty), servers.empty);
      await withPage(context, servers.known.url, async page => {
        const held = new Promise(resolve =>
            page.route(url => url.pathname.endsWith(`/${request}`), resolve, {times: 1}));
        await page.goto(`${servers.known.url}#${fragment}`);
        const route = await held;
        await shows(page, '.loading', 'Loading');
        await route.abort();
        await shows(page, '.error', 'did not answer');
        await page.getByRole('button', {name: 'Try again'}).click();
        await settled(page);
        assert.equal(await page.locator('.error, .loading').count(), 0);
        assert.ok(await page.locator('td, canvas, .call').count() > 0);
      });
    });
  }

  it('say when a selection is empty or wrong', () => open('', async page => {
    for (const [fragment, state, text] of [
      ['filter=host=none', '.empty', 'No samples'],
      ['page=compare', '.empty', 'Both sides are the same'],
      ['filter=host=none&view=flame', 'section > div > .empty', 'Nothing matches'],
      ['page=function&name=Nowhere', '.empty', 'in no stack'],
      ['page=function&name=Copy', '.notices, .empty', /debug file/],
      ['page=hosts&search=none', '.empty', 'No host matches'],
      ['filter=colour=red', '.error', 'colour'],
    ]) {
      await page.goto(`${servers.known.url}#${fragment}`);
      await shows(page, state, text);
    }
  }));

  it('keep markup as text', () => open('', async page => {
    const encoded = MARKUP.map(encodeURIComponent);
    for (const [fragment, selector, text] of [
      ['by=label.zone', 'td', MARKUP[2]],
      [`filter=process=${encoded[0]}&view=table`, '.chip', MARKUP[0]],
      ['view=calls', '.call-graph title', MARKUP[1]],
      [`page=function&name=${encoded[0]}`, '.file', MARKUP[1]],
      ['page=cpi', 'td', MARKUP[1]],
      ['page=hosts', 'td', MARKUP[0]],
      [`page=sql&sql=SELECT function AS "<b>" FROM samples`, 'td', MARKUP[1]],
    ]) {
      await page.goto(`${servers.markup.url}#${fragment}`);
      await page.locator(selector, {hasText: text}).first().waitFor({state: 'attached'});
      await settled(page);
      assert.equal(await page.locator('img, body script, b:text("bold")').count(), 0);
    }
    assert.match(readFileSync(await downloaded(page, 'Download CSV'), 'utf8'), /'=HYPERLINK/);
    await click(page, 'Explore');
    await click(page, MARKUP[2]);
    await shows(page, '.basis', 'in 7 samples');
  }, servers.markup));
});
