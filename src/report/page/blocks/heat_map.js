// A table of coloured cells. One with many rows also gets a strip that shows them all at once.
import {el} from '../dom.js';
import {linkTo} from '../links.js';
import {PAGE_ROWS, sortableTable} from '../lists.js';
import {formatNumber, unpack} from '../numbers.js';
import {readoutTooltip} from './drawing.js';

// ColorBrewer's OrRd and RdBu (Cynthia Brewer, Penn State), both safe for colour-blind readers.
const SEQUENTIAL_SCALE = [[255, 247, 236], [254, 232, 200], [253, 212, 158], [252, 141, 89], [179, 0, 0]];
const DIVERGING_SCALE = [[33, 102, 172], [146, 197, 222], [247, 247, 247], [244, 165, 130], [178, 24, 43]];
const MOST_COLUMNS_WITH_VALUES = 20;

/** @typedef {{name: string, link: string, cells: number[]}} HeatRow */
/** @typedef {ReturnType<typeof heatScale>} HeatScale */

/** @param {HeatMapBlock} block */
function heatScale(block) {
  const {centre} = block;
  let low = block.low || 0;
  let high = block.high || 0;
  if (centre !== null) {
    const reach = Math.max(high - centre, centre - low);
    [low, high] = [centre - reach, centre + reach];
  }
  const stops = centre === null ? SEQUENTIAL_SCALE : DIVERGING_SCALE;
  return {
    low,
    high,
    gradient: `linear-gradient(to right, ${stops.map((stop) => `rgb(${stop})`)})`,
    /** @param {number} value */
    colour(value) {
      const share = high > low ? Math.min(1, Math.max(0, (value - low) / (high - low))) : 0.5;
      const position = share * (stops.length - 1);
      const stop = Math.min(Math.floor(position), stops.length - 2);
      return stops[stop].map((channel, i) => Math.round(channel + (stops[stop + 1][i] - channel) * (position - stop)));
    },
    /** @param {number} value How much the value stands out. */
    weight: (value) => Number.isNaN(value) ? -Infinity : centre === null ? value : Math.abs(value - centre),
    /** @param {number} value */
    text: (value) => Number.isNaN(value) ? 'no data' : `${formatNumber(value, block.decimals)} ${block.unit}`.trim(),
  };
}

/**
 * @param {HeatMapBlock} block
 * @param {HeatScale} scale
 * @param {HeatRow} row
 */
function heatCells(block, scale, row) {
  return row.cells.map((value, column) => {
    const hasRoom = block.columns.length <= MOST_COLUMNS_WITH_VALUES;
    const cell = el('td', 'heat', hasRoom && formatNumber(value, block.decimals));
    cell.dataset.readout = `${row.name} · ${block.columns[column]}: ${scale.text(value)}`;
    if (Number.isNaN(value)) return cell;
    const [red, green, blue] = scale.colour(value);
    cell.style.background = `rgb(${red},${green},${blue})`;
    cell.style.color = 0.3 * red + 0.59 * green + 0.11 * blue > 135 ? '#111' : '#fff';
    return cell;
  });
}

/**
 * Rows run from left to right. Where several share a pixel, the one that stands out most is painted.
 * @param {HeatMapBlock} block
 * @param {HeatScale} scale
 * @param {HeatRow[]} rows
 * @param {(row: HeatRow) => void} onPick
 */
function heatOverview(block, scale, rows, onPick) {
  const canvas = el('canvas', 'overview');
  canvas.width = Math.min(rows.length, 500);
  canvas.height = block.columns.length;
  canvas.style.height = `${Math.min(256, 12 * canvas.height)}px`;
  /** @type {(x: number, column: number) => HeatRow} */
  const rowAt = (x, column) => rows
      .slice(Math.floor(x * rows.length / canvas.width), Math.floor((x + 1) * rows.length / canvas.width))
      .reduce((best, row) => scale.weight(row.cells[column]) > scale.weight(best.cells[column]) ? row : best);
  const image = new ImageData(canvas.width, canvas.height);
  for (let pixel = 0; pixel < canvas.width * canvas.height; pixel++) {
    const column = Math.floor(pixel / canvas.width);
    const value = rowAt(pixel % canvas.width, column).cells[column];
    if (!Number.isNaN(value)) image.data.set([...scale.colour(value), 255], pixel * 4);
  }
  /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d')).putImageData(image, 0, 0);

  /** @type {(share: number, count: number) => number} */
  const indexAt = (share, count) => Math.max(0, Math.min(count - 1, Math.floor(share * count)));
  let pointed = rows[0];
  canvas.addEventListener('mousemove', (event) => {
    const column = indexAt(event.offsetY / canvas.clientHeight, canvas.height);
    pointed = rowAt(indexAt(event.offsetX / canvas.clientWidth, canvas.width), column);
    canvas.dataset.readout = `${pointed.name} · ${block.columns[column]}: ${scale.text(pointed.cells[column])}`;
  });
  canvas.addEventListener('click', () => onPick(pointed));
  const hint = `All ${formatNumber(rows.length)} side by side; click to pick one. Below, the most extreme come first.`;
  const ends = [rows[0].name, hint, rows[rows.length - 1].name].map((text) => el('span', '', text));
  return el('div', 'strip', canvas, el('div', 'ends', ...ends));
}

/** @param {HeatMapBlock} block */
export function drawHeatMap(block) {
  const caption = el('figcaption', '', el('h4', '', block.title));
  const figure = el('figure', 'card heat-map', caption);
  const cells = unpack(block.cells);
  if (cells.every(Number.isNaN)) return el('figure', 'card', caption, el('p', 'note', 'No data.'));
  const width = block.columns.length;
  const rows = block.rows.map((name, i) =>
    ({name, link: block.links[i], cells: cells.slice(i * width, (i + 1) * width)}));
  const scale = heatScale(block);
  const ramp = el('span', 'ramp');
  ramp.style.background = scale.gradient;
  caption.append(el('span', 'scale', scale.text(scale.low), ramp, scale.text(scale.high)));

  const many = rows.length > PAGE_ROWS;
  const peaks = new Map(rows.map((row) => [row, Math.max(...row.cells.map(scale.weight))]));
  const table = sortableTable(
      [{title: 'Name', numeric: false}, ...block.columns.map((title) => ({title, numeric: true}))],
      many ? [...rows].sort((a, b) => Number(peaks.get(b)) - Number(peaks.get(a))) : rows,
      {
        values: (row) => [row.name, ...row.cells],
        text: (row) => row.name,
        cells: (row) => [el('td', '', linkTo(row.link, row.name)), ...heatCells(block, scale, row)],
      });
  if (rows.length > 2 * PAGE_ROWS) {
    figure.append(heatOverview(block, scale, rows, (row) => {
      table.filter.value = row.name;
      table.refresh();
    }));
  }
  figure.classList.toggle('dense', width > MOST_COLUMNS_WITH_VALUES);
  figure.append(table.element, readoutTooltip(figure));
  return figure;
}
