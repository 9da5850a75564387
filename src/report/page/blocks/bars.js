// Stacked bars or columns. Negative values stack the other way from zero.
import {el} from '../dom.js';
import {formatBeside, formatNumber} from '../numbers.js';
import {linearAxis} from './axis.js';
import {chartCard, rowChart, seriesColour, seriesKey, svg, tickLabels, upright} from './drawing.js';

/** @param {(number | null)[]} values */
function stackedParts(values) {
  const reach = [0, 0];
  return values.flatMap((value, series) => {
    if (value === null) return [];
    const side = Number(value < 0);
    const from = reach[side];
    reach[side] += value;
    return [{series, value, low: Math.min(from, reach[side]), high: Math.max(from, reach[side])}];
  });
}

/**
 * @typedef {{name: string, parts: ReturnType<typeof stackedParts>}} Stack
 * @typedef {(name: string, part: Stack['parts'][0], place: Record<string, string>) => SVGElement} DrawPart
 */

/**
 * @param {Stack[]} rows
 * @param {import('./axis.js').Axis} axis
 * @param {DrawPart} drawPart
 */
function stackedRows(rows, axis, drawPart) {
  return rowChart(rows, axis, ({name, parts}) => {
    const marks = parts.map((piece) => drawPart(name, piece, {
      x: `${axis.at(piece.low)}%`, width: `${axis.at(piece.high) - axis.at(piece.low)}%`, y: '18%', height: '64%',
    }));
    const total = parts.reduce((sum, {value}) => sum + value, 0);
    const size = parts.reduce((sum, {value}) => sum + Math.abs(value), 0);
    const text = parts.length ? formatBeside(total, size) : 'no data';
    return {marks: [...marks, upright(axis.at(0), 'zero')], text};
  });
}

/**
 * @param {Stack[]} columns
 * @param {import('./axis.js').Axis} axis
 * @param {DrawPart} drawPart
 */
function stackedColumns(columns, axis, drawPart) {
  const width = 100 / columns.length;
  const plot = svg('svg', {class: 'points'}, ...axis.ticks.flatMap(({at, label}) => [
    svg('line', {class: 'grid', x1: 0, x2: '100%', y1: `${100 - at}%`, y2: `${100 - at}%`}),
    svg('text', {x: -8, y: `${100 - at}%`}, label),
  ]));
  columns.forEach(({name, parts}, i) => plot.append(...parts.map((piece) => drawPart(name, piece, {
    x: `${(i + 0.08) * width}%`, width: `${0.84 * width}%`, y: `${100 - axis.at(piece.high)}%`,
    height: `${axis.at(piece.high) - axis.at(piece.low)}%`,
  }))));
  const every = Math.ceil(columns.length / 8);
  const ticks = columns.map(({name}, i) => ({at: (i + 0.5) * width, label: name})).filter((_, i) => i % every === 0);
  const frame = columns.length > 100 ? 'scatter-frame dense' : 'scatter-frame';
  return el('div', frame, plot, tickLabels({...axis, ticks}));
}

/** @param {BarsBlock} block */
export function drawBars(block) {
  const rows = block.rows.map(([name, ...values]) => ({name, parts: stackedParts(values)}));
  const axis = linearAxis([0, ...rows.flatMap(({parts}) => parts.flatMap(({low, high}) => [low, high]))]);
  const fillOf = (/** @type {number} */ series) => seriesColour(series, block.colours[series]);
  /** @type {DrawPart} */
  const drawPart = (name, {series, value}, place) => svg('rect', {
    ...place, 'class': 'part', 'fill': fillOf(series),
    'data-readout': `${name} · ${block.series[series]}: ${formatNumber(value)} ${block.unit}`,
  });
  const chart = (block.upright ? stackedColumns : stackedRows)(rows, axis, drawPart);
  const key = seriesKey(block.series, (series) => svg('rect', {width: 12, height: 12, fill: fillOf(series)}));
  const needsKey = block.series.length > 1 || block.colours.some(Boolean);
  return chartCard('bars', block.title, block.unit, rows.length > 0 && [chart, needsKey && key]);
}
