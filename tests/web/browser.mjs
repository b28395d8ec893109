// Debian's Chromium under Playwright, and the steps that the pages' tests share.

import assert from 'node:assert/strict';
import {execFileSync} from 'node:child_process';
import {createRequire} from 'node:module';

import {BUILD} from './dumps.mjs';

const {chromium} = createRequire(`${BUILD}/npm/browser/`)('playwright-core');
export const ROW_HEIGHT = 20;

export function launch() {
  return chromium.launch({
    executablePath: execFileSync('sh', ['-c', 'command -v chromium'], {encoding: 'utf8'}).trim(),
    args: ['--disable-gpu', '--disable-quic', '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'],
  });
}

/**
 * Runs `steps` on a new page. It fails on a script's error, a dialog, a breach of the security
 * policy, and a request for anything that does not start with `home`.
 */
export async function withPage(context, home, steps) {
  const page = await context.newPage();
  page.setDefaultTimeout(Number(process.env.WAIT_MS ?? 30000));
  const faults = [];
  page.on('pageerror', error => faults.push(error.stack));
  page.on('dialog', dialog => faults.push(`dialog: ${dialog.message()}`) && dialog.dismiss());
  page.on('console', line => /Content Security|Trusted/.test(line.text()) && faults.push(line.text()));
  page.on('request', request => request.url().replace(/^blob:/, '').startsWith(home) || faults.push(request.url()));
  try {
    await steps(page);
  } finally {
    await page.close();
    assert.deepEqual(faults, []);
  }
}

export function shows(page, selector, text) {
  return page.locator(selector, {hasText: text}).first().waitFor();
}

/** The table as a list of objects, by heading. */
export async function tableRows(page, selector = 'table') {
  return page.locator(selector).first().evaluate(({rows: [head, ...rows]}) => rows.map(row =>
      Object.fromEntries([...row.cells].map((cell, i) => [head.cells[i].textContent, cell.textContent]))));
}

/** The point of the viewport in a row of the flame graph, at a share of its width. */
export async function pointIn(page, row, share) {
  const {x, y, width} = await page.locator('.flame').boundingBox();
  return [x + width * share, y + (row + 0.5) * ROW_HEIGHT];
}

export function tooltip(page) {
  return page.locator('.tooltip').evaluate(element => ({
    name: element.querySelector('strong')?.textContent,
    tags: [...element.querySelectorAll(':scope > .tag')].map(tag => tag.textContent).join(),
    ...Object.fromEntries(
        [...element.querySelectorAll('dt')].map(dt => [dt.textContent, dt.nextSibling.textContent])),
  }));
}

export async function hover(page, row, share) {
  await page.mouse.move(...await pointIn(page, row, share));
  return tooltip(page);
}

/** [red, green, blue] of the canvas, above the text of a row. */
export function colourAt(page, row, share) {
  return page.locator('.flame canvas').evaluate((canvas, [y, share]) =>
      [...canvas.getContext('2d').getImageData(canvas.width * share, y, 1, 1).data.slice(0, 3)],
      [row * ROW_HEIGHT + 1, share]);
}

/** Playwright's own page.url() may not yet have heard of the last change. */
export function addressOf(page) {
  return page.evaluate(() => location.href);
}
