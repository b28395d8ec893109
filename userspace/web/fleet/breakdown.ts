// A selection by one dimension: over time as a chart, and as a table whose rows narrow it down.

import {swatch} from '../common/controls';
import {Child, html} from '../common/dom';
import {formatCount, formatMargin, formatValue, roundStep} from '../common/format';
import {Column, shareCell, table} from '../common/table';
import {Bars} from '../common/time_chart';
import {facts} from '../common/tooltip';
import {Breakdown, Group} from './api';
import {Chosen, splitFilter} from './chosen';
import {Context, FRESH_VIEW, functionLink, orNone} from './page';
import {formatSpan, timeTicks} from './times';

const COLOURS =
    ['#4f86d9', '#ee8b3a', '#45a778', '#d9605a', '#9672cf', '#d9b53c', '#46b3c4', '#d37bb0'];
const OTHER_COLOUR = '#8d94a1';
/** The usual way from "CPU went up" to its cause. */
const NARROWING = ['service', 'version', 'host', 'function'];

function colourOf(breakdown: Breakdown, key: string): string {
  return COLOURS[breakdown.series.findIndex(series => series.key === key)] ?? OTHER_COLOUR;
}

/** CPU time for each second is a number of cores. */
function formatRate(perSecond: number, event: string, unit: string): string {
  if (event !== 'cpu') return `${formatValue(perSecond, unit)}/s`;
  const cores = Number((perSecond / 1e9).toPrecision(3));
  return `${cores < 1000 ? cores : formatCount(cores)} core${cores === 1 ? '' : 's'}`;
}

export function breakdownLegend(breakdown: Breakdown): HTMLElement[] {
  return breakdown.series.map(({key}) => swatch(colourOf(breakdown, key), orNone(key).slice(0, 24)));
}

export function breakdownBars(breakdown: Breakdown, event: string, mostLevels: number): Bars {
  const {start, step, series, other, unit} = breakdown;
  const named = [
    ...series.map(({key, values}) => ({name: orNone(key), values, colour: colourOf(breakdown, key)})),
    {name: 'others', values: other, colour: OTHER_COLOUR},
  ];
  return {
    start, step, layers: named, ticks: timeTicks(start, start + step * other.length),
    levels: highest => {
      const between = roundStep(highest / step / mostLevels);
      return Array.from({length: Math.ceil(highest / step / between)}, (_, i) =>
          [(i + 1) * between * step, formatRate((i + 1) * between, event, unit)]);
    },
    describe: bar => [
      html('strong', {}, formatSpan(start + bar * step, start + (bar + 1) * step)),
      facts(named.map(({name, values, colour}) => [
        swatch(colour, name), values[bar] > 0 && formatRate(values[bar] / step, event, unit),
      ])),
      html('span', {class: 'muted'}, 'Drag to choose a range'),
    ],
  };
}

export function breakdownTable(context: Context, breakdown: Breakdown, by: string): Child[] {
  const {state} = context;
  const [chosen, baseline] = [new Chosen(context), new Chosen(context, 'base_')];
  const others = chosen.filters.filter(filter => splitFilter(filter).dimension !== by);
  const narrowed = (row: Group) => chosen.withFilters([...others, `${by}=${row.key}`]);
  const fixed = [by, ...chosen.filters.map(splitFilter).filter(f => !f.negated).map(f => f.dimension)];
  const next = NARROWING.slice(NARROWING.indexOf(by) + 1).find(name => !fixed.includes(name));
  const linkOf = (row: Group) => by === 'function' ? functionLink(state, row.key) :
      state.link({...narrowed(row), by: next ?? 'function', sort: ''});

  const compareLink = (row: Group) => {
    const earlier = breakdown.rows.filter(other => by === 'version' && other.first! < row.first!);
    const previous = earlier.sort((a, b) => b.first! - a.first!).at(0);
    const against = previous ? `${by}=${previous.key}` : `${by}!=${row.key}`;
    const href = state.link({
      ...FRESH_VIEW, page: 'compare', view: 'table', ...narrowed(row),
      ...baseline.copying(chosen), ...baseline.withFilters([...others, against]),
    });
    return html('a', {class: 'action', href},
        `Compare with ${previous ? orNone(previous.key).slice(0, 16) : 'the rest'}`);
  };
  const comparable = breakdown.rows.length > 1 && by !== 'function' && by !== 'binary';
  const columns: Column<Group>[] = [
    {
      title: by.replace(/^(?!label\.)./, first => first.toUpperCase()), kind: 'name', order: row => row.key,
      cell: row => html('a', {href: linkOf(row), title: row.key},
          swatch(colourOf(breakdown, row.key), orNone(row.key))),
    },
    {
      title: 'Share', kind: 'number', order: row => row.value,
      cell: row => shareCell(row.value / breakdown.value, colourOf(breakdown, row.key)),
    },
    {
      title: 'Error', kind: 'number', help: 'Of the share, with 95% confidence',
      cell: row => html('span', {class: 'muted'}, formatMargin(row.error)),
    },
    {
      title: chosen.event === 'cpu' ? 'CPU time' : 'Total', kind: 'number',
      order: row => row.value, cell: row => formatValue(row.value, breakdown.unit),
    },
    {title: 'Samples', kind: 'number', order: row => row.samples, cell: row => formatCount(row.samples)},
    ...comparable ? [{title: '', cell: compareLink}] : [],
  ];
  const left = breakdown.groups - breakdown.rows.length;
  return [
    table(columns, breakdown.rows, state),
    left > 0 && html('p', {class: 'muted'}, `${formatCount(left)} smaller groups are left out.`),
  ];
}
