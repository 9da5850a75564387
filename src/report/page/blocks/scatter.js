// Points, and lines through points.
import {el} from '../dom.js';
import {formatNumber, unpack} from '../numbers.js';
import {linearAxis, namedAxis} from './axis.js';
import {chartCard, marker, seriesColour, seriesKey, svg, tickLabels, upright} from './drawing.js';

const CROWDED_POINTS = 150;

/**
 * A missing point breaks the line.
 * @param {number[][]} places
 * @param {number} series
 */
function joiningLine(places, series) {
  const known = places.map((place) => place.every(Number.isFinite));
  const d = places.map((place, i) => known[i] ? `${known[i - 1] ? 'L' : 'M'}${place}` : '').join('');
  return svg('svg', {viewBox: '0 0 100 100', preserveAspectRatio: 'none'},
      svg('path', {class: 'joining', d, stroke: seriesColour(series)}));
}

/** @param {ScatterBlock} block */
export function drawScatter(block) {
  const all = block.series.map((series) => ({...series, x: unpack(series.x), y: unpack(series.y)}));
  const xs = all.flatMap(({x}) => x);
  const xAxis = block.xNames.length ? namedAxis(xs, block.xNames) : linearAxis(xs);
  const yAxis = linearAxis(all.flatMap(({y}) => y));
  const plot = svg('svg', {class: 'points'}, ...xAxis.ticks.map(({at}) => upright(at, 'grid')));
  for (const {at, label} of yAxis.ticks) {
    const y = `${100 - at}%`;
    plot.append(svg('line', {class: 'grid', x1: 0, x2: '100%', y1: y, y2: y}), svg('text', {x: -8, y}, label));
  }
  all.forEach(({name, x, y, joined, colour}, series) => {
    const places = x.map((value, i) => [xAxis.at(value), 100 - yAxis.at(y[i])]);
    const group = svg('g', {class: joined ? 'joined' : places.length > CROWDED_POINTS ? 'crowded' : ''});
    if (joined) group.append(joiningLine(places, series));
    places.forEach(([left, top], i) => {
      if (!Number.isFinite(left + top)) return;
      const where = block.xNames[Math.round(x[i])] || `${block.xTitle} ${formatNumber(x[i])}`;
      const readout = [name, where, `${block.yTitle} ${formatNumber(y[i])}`].filter(Boolean).join(' · ');
      group.append(marker(series, left, top, readout, colour));
    });
    plot.append(group);
  });
  const frame = el('div', 'scatter-frame', plot, tickLabels(xAxis), el('p', 'note', block.xTitle));
  const key = seriesKey(all.map(({name}) => name), (series) => marker(series, 50, 50, '', all[series].colour));
  return chartCard('scatter', block.title, block.yTitle, !!plot.querySelector('.marker') && [frame, key]);
}
