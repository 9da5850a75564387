// A line chart's data in the form that dygraphs takes: a row for each x, with a [low, y, high] for each line.
import {unpack} from '../numbers.js';

/** @typedef {[number, number, number]} Point */
/** @typedef {{x: number, points: (Point | null)[]}} ChartRow null: the line has no point here. NaN: it breaks. */

/**
 * In order of x, which for times is in milliseconds.
 * @param {LinesBlock} block
 * @returns {ChartRow[]}
 */
export function chartRows(block) {
  /** @type {Map<number, ChartRow>} */
  const rows = new Map();
  /** @type {number[]} */
  let places = [];
  block.lines.forEach((line, column) => {
    if (line.x) places = unpack(line.x);
    const [low, y, high] = [line.low || line.y, line.y, line.high || line.y].map(unpack);
    places.slice(0, y.length).forEach((place, i) => {
      if (Number.isNaN(place)) return;
      const x = block.time ? Math.round(place * 1000) : place;
      const row = rows.get(x) || {x, points: block.lines.map(() => null)};
      rows.set(x, row);
      // Points at one x share a band, so that neither hides the other's peak.
      const range = [low[i], y[i], high[i], ...(row.points[column] || [])].filter(Number.isFinite);
      if (Number.isFinite(y[i])) row.points[column] = [Math.min(...range), y[i], Math.max(...range)];
      else if (!row.points[column]) row.points[column] = [NaN, NaN, NaN];
    });
  });
  return [...rows.values()].sort((a, b) => a.x - b.x);
}

/**
 * The lowest and highest points that are in view.
 * @param {ChartRow[]} rows
 * @param {Dygraph} graph
 */
export function extremesInView(rows, graph) {
  const [from, to] = graph.xAxisRange();
  const visible = graph.visibility();
  let lowest = {x: NaN, y: Infinity, mean: NaN, line: -1};
  let highest = {x: NaN, y: -Infinity, mean: NaN, line: -1};
  for (const {x, points} of rows) {
    if (x < from || x > to) continue;
    for (const [line, point] of points.entries()) {
      if (!point || !visible[line]) continue;
      if (point[0] < lowest.y) lowest = {x, y: point[0], mean: point[1], line};
      if (point[2] > highest.y) highest = {x, y: point[2], mean: point[1], line};
    }
  }
  return highest.line < 0 ? null : {lowest, highest};
}
