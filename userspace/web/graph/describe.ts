// What a box's tooltip says.

import {Child, html} from '../common/dom';
import {formatCountOf, formatPercent, formatValue} from '../common/format';
import {facts} from '../common/tooltip';
import {Box, BoxTree} from './boxes';
import {changeLabel, changeOf} from './change';
import {KIND_NAMES} from './colours';
import {Func, Kind} from './data';
import {Side, Sum} from './selection';

export function kindTag({kind}: Func): Child {
  return kind !== Kind.Native && html('span', {class: 'tag'}, KIND_NAMES[kind]);
}

export function describeBox(tree: BoxTree, box: Box, zoomed: Box): Child[] {
  const {selection} = tree;
  const {now, before, data: {funcs, frames}} = selection;
  const func = funcs[box.func];
  const amount = (side: Side, sum: Sum) => [
    formatPercent(side.shareOf(sum)),
    ...sum.value === sum.count ? [] : [formatValue(sum.value, selection.series.unit)],
    formatCountOf(sum.count, 'sample'),
  ].join(' · ');
  const change = changeOf(selection, side => box.sum(side));
  const isCode = func.kind < Kind.Process;
  const inZoom = zoomed.parent && box !== zoomed && box.path().includes(zoomed);
  const figures: [string, Child][] = before && change ? [
    ['Before', amount(before, box.sum(before))],
    ['After', amount(now, box.sum(now))],
    ['Change', changeLabel(change)],
  ] : [
    ['Total', amount(now, box.sum(now))],
    ['Self', isCode && !tree.inverted && amount(now, tree.selfOf(box, now))],
    ['Of the zoom', inZoom && formatPercent(box.room / zoomed.room)],
  ];
  const frame = tree.busiestFrame(box);
  const line = frames.line[frame] ? `:${frames.line[frame]}` : '';
  return [
    html('strong', {}, func.name),
    kindTag(func),
    box.inlined && html('span', {class: 'tag'}, 'inlined'),
    facts([
      ...figures,
      [isCode ? 'Binary' : 'Reason', func.binary],
      ['Source', frames.file[frame] && frames.file[frame] + line],
    ]),
  ];
}
