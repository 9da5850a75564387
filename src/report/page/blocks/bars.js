// Horizontal stacked bars. Negative values stack to the left of zero.
import {formatNumber} from '../numbers.js';
import {linearAxis} from './axis.js';
import {chartCard, rowChart, seriesColour, seriesKey, svg, upright} from './drawing.js';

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

/** @param {BarsBlock} block */
export function drawBars(block) {
  const rows = block.rows.map(([name, ...values]) => ({name, parts: stackedParts(values)}));
  const axis = linearAxis([0, ...rows.flatMap(({parts}) => parts.flatMap(({low, high}) => [low, high]))]);
  const chart = rowChart(rows, axis, ({name, parts}) => {
    const marks = parts.map(({series, value, low, high}) => svg('rect', {
      'class': 'part', 'x': `${axis.at(low)}%`, 'width': `${axis.at(high) - axis.at(low)}%`, 'y': '18%',
      'height': '64%', 'fill': seriesColour(series),
      'data-readout': `${name} · ${block.series[series]}: ${formatNumber(value)} ${block.unit}`,
    }));
    // Parts that cancel leave rounding noise, which must not be read as a value.
    const total = parts.reduce((sum, {value}) => sum + value, 0);
    const size = parts.reduce((sum, {value}) => sum + Math.abs(value), 0);
    const text = parts.length ? formatNumber(Math.abs(total) < 1e-12 * size ? 0 : total) : 'no data';
    return {marks: [...marks, upright(axis.at(0), 'zero')], text};
  });
  const key = seriesKey(block.series, (series) => svg('rect', {width: 12, height: 12, fill: seriesColour(series)}));
  return chartCard('bars', block.title, block.unit, rows.length > 0 && [chart, block.series.length > 1 && key]);
}
