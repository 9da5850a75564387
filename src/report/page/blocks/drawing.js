// What the SVG charts share. They are placed in percent and coloured by CSS, so resizing and themes need no redrawing.
import {el, matcher, searchBox} from '../dom.js';
import {PAGE_ROWS, pagedList} from '../lists.js';

/** @typedef {import('./axis.js').Axis} Axis */

// Shapes repeat after five and colours after eight, so neither alone has to tell two series apart.
const MARKER_SHAPES = [
  'M-4.5 0a4.5 4.5 0 1 0 9 0a4.5 4.5 0 1 0-9 0', 'M0-5.5L5.5 4.5H-5.5Z', 'M-4-4H4V4H-4Z', 'M0-5.5L5.5 0L0 5.5L-5.5 0Z',
  'M0 5.5L5.5-4.5H-5.5Z',
];

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Record<string, string | number>} attributes
 * @param {...(Node | string)} children
 */
export function svg(tag, attributes, ...children) {
  const element = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, `${value}`);
  element.append(...children);
  return element;
}

/**
 * @param {number} series
 * @param {string} name Of a fill in base.css, where the series has a colour of its own.
 */
export function seriesColour(series, name = '') {
  return name ? `var(--fill-${name})` : `var(--line-${series % 8})`;
}

/**
 * @param {number} series
 * @param {number} x
 * @param {number} y
 * @param {string} readout
 * @param {string} colour
 */
export function marker(series, x, y, readout = '', colour = '') {
  const shape = svg('path', {d: MARKER_SHAPES[series % MARKER_SHAPES.length], fill: seriesColour(series, colour)});
  return svg('svg', {'class': 'marker', 'x': `${x}%`, 'y': `${y}%`, 'data-readout': readout}, shape);
}

/**
 * @param {number} x
 * @param {string} className
 */
export function upright(x, className) {
  return svg('line', {class: className, x1: `${x}%`, x2: `${x}%`, y1: 0, y2: '100%'});
}

/** @param {Axis} axis */
export function tickLabels(axis) {
  const className = axis.ticks.length > 6 ? 'ticks many' : axis.ticks.length > 3 ? 'ticks several' : 'ticks';
  return svg('svg', {class: className}, ...axis.ticks.map(({at, label}) => svg('text', {
    'x': `${at}%`,
    'y': 14,
    'text-anchor': at > 96 && label.length > 4 ? 'end' : 'middle',  // or it would leave the card
    'data-readout': label.length > 11 ? label : '',
  }, shortened(label, 11))));
}

/**
 * @param {string} text
 * @param {number} most
 */
export function shortened(text, most) {
  const letters = [...text];
  return letters.length > most ? letters.slice(0, most - 1).join('') + '…' : text;
}

/**
 * @param {string[]} names
 * @param {(series: number) => SVGElement} sample
 */
export function seriesKey(names, sample = (series) => marker(series, 50, 50)) {
  return el('div', 'legend', ...names.map((name, series) =>
    !!name && el('span', 'key', svg('svg', {class: 'sample'}, sample(series)), name)));
}

/** @param {HTMLElement} figure Shows the `readout` of whatever is pointed at inside it. */
export function readoutTooltip(figure) {
  const tooltip = el('div', 'tooltip');
  figure.addEventListener('mousemove', (event) => {
    const source = /** @type {Element} */ (event.target).closest('[data-readout]');
    tooltip.textContent = source && source.getAttribute('data-readout');
    tooltip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - tooltip.offsetWidth - 24))}px`;
    tooltip.style.top = `${event.clientY + 16}px`;
  });
  figure.addEventListener('mouseleave', () => tooltip.replaceChildren());
  return tooltip;
}

/**
 * @param {string} className
 * @param {string} title
 * @param {string} unit
 * @param {import('../dom.js').Child[] | false} content False where there is nothing to draw.
 */
export function chartCard(className, title, unit, content) {
  const caption = el('figcaption', '', el('h4', '', title, !!unit && el('span', 'unit', unit)));
  const figure = el('figure', `card ${className}`, caption, ...content || [el('p', 'note', 'No data.')]);
  figure.append(readoutTooltip(figure));
  return figure;
}

/**
 * Named rows along one axis, a page at a time. `draw` gives a row's marks and the text at its end.
 * @template {{name: string}} Row
 * @param {Row[]} rows
 * @param {Axis} axis
 * @param {(row: Row) => {name?: Node | string, marks: SVGElement[], text: string}} draw
 */
export function rowChart(rows, axis, draw) {
  const body = el('div', 'lanes');
  const list = pagedList(body, (/** @type {Row} */ row) => {
    const {name, marks, text} = draw(row);
    const track = svg('svg', {class: 'track'}, ...axis.ticks.map(({at}) => upright(at, 'grid')));
    for (const mark of marks) track.append(mark);
    return el('div', 'lane', el('span', '', name || row.name), track, el('span', 'reading', text));
  });
  const refresh = () => {
    const matches = matcher(filter.value);
    list.show(rows, (row) => matches(row.name));
  };
  const filter = searchBox('Filter rows', refresh);
  list.keep(() => ({query: filter.value}), ({query}) => {
    filter.value = query;
    refresh();
  });
  refresh();
  const chart = el('div', 'row-chart', body, el('span'), tickLabels(axis));
  const tools = rows.length > PAGE_ROWS && el('div', 'tools', filter);
  return el('div', '', tools, chart, list.footer);
}
