// A table of text and numbers. A cell that names a host, GPU, job or trace links to its section.
import {el} from '../dom.js';
import {linkToNamed} from '../links.js';
import {sortableTable} from '../lists.js';

const PLACES = ['host', 'gpu'];
const LINKS_BY_TITLE = new Map([['Job', ['job', 'trace']], ['Trace', ['trace']]]);

/** @param {TableBlock} block */
export function drawTable(block) {
  if (!block.columns.length) return el('div');
  const columns = block.columns.map((title, i) => ({title, numeric: block.align[i] === 'r'}));
  const linkKinds = block.columns.map((title) => LINKS_BY_TITLE.get(title) || PLACES);
  /** @type {(cell: string, i: number) => string | number} */
  const sortValue = (cell, i) => columns[i].numeric ? parseFloat(cell.replace(/,/g, '')) : cell;
  /** @type {(cell: string, i: number) => HTMLElement} */
  const drawCell = (cell, i) => columns[i].numeric ?
    el('td', 'number', cell || '–') :
    el('td', cell.length > 40 ? 'long' : '', cell ? linkToNamed(linkKinds[i], cell) : '–');
  const rows = block.rows.map((row) => row.split('\t'));
  const table = sortableTable(columns, rows, (row) => row.map(sortValue), (row) => row.map(drawCell));
  return el('div', 'card', table.element);
}
