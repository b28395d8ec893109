// Prints as JSON how long an exported page takes, in ms: node time_graph.mjs FILE.html
// Each time runs until the frame after the work has been produced.

import {launch, ROW_HEIGHT} from './browser.mjs';

const browser = await launch();
const page = await browser.newPage({viewport: {width: 1600, height: 1000}});
await page.addInitScript(() => {
  window.painted = () => new Promise(resolve =>
      requestAnimationFrame(() => setTimeout(() => resolve(performance.now()))));
  window.drawn = new Promise(resolve => new MutationObserver(() =>
      document.querySelector('canvas') && resolve(painted())).observe(document, {childList: true, subtree: true}));
});
await page.goto(`file://${process.argv[2]}`);
const times = await page.evaluate(async rowHeight => {
  const draw = await drawn;
  const timed = async action => {
    await new Promise(resolve => setTimeout(resolve, 200));
    const start = performance.now();
    action();
    return await painted() - start;
  };
  const canvas = document.querySelector('canvas');
  const click = (row, share) => {
    const {x, y, width} = canvas.getBoundingClientRect();
    canvas.dispatchEvent(new MouseEvent('click', {clientX: x + share * width, clientY: y + (row + 0.5) * rowHeight}));
  };
  const zooms = [];
  for (let i = 0; i < 20; i++) {
    const zoomIn = await timed(() => click(1 + i % 10, (0.03 + i * 0.37) % 1));
    if (location.hash.includes('zoom')) zooms.push(zoomIn, await timed(() => click(0, 0.5)));
  }
  const input = document.querySelector('input');
  const type = text => timed(() => Object.assign(input, {value: text}).dispatchEvent(new Event('input')));
  const search = await type('alloc');
  await type('');
  const view = name => timed(() => document.querySelector(`button[value=${name}]`).click());
  return {draw, zooms, search, invert: await view('inverted'), table: await view('table')};
}, ROW_HEIGHT);
console.log(JSON.stringify(times));
await browser.close();
