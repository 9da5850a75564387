// A table of text and numbers. A cell that names a host, GPU, job, trace or finding links to it.
import {el} from '../dom.js';
import {linkTo, linkToNamed} from '../links.js';
import {sortableTable} from '../lists.js';

const PLACES = ['host', 'gpu'];
const LINKS_BY_TITLE = new Map([['Job', ['job', 'trace']], ['Trace', ['trace']]]);
// As in "-1.2 to 3.4", "over 1,200 h" or "722*", but not a date.
const LEADING_NUMBER = /^(?:over |under )?([-+]?\d[\d,]*(?:\.\d+)?)(?:$|[ *%])/;

/** @param {string} cell */
function leadingNumber(cell) {
  const found = LEADING_NUMBER.exec(cell);
  return found ? Number(found[1].replace(/,/g, '')) : NaN;
}

/**
 * @param {string} title Of its column.
 * @param {string} cell
 */
function linkedCell(title, cell) {
  if (title === 'Finding') return linkTo(`finding:${parseInt(cell, 10)}`, cell);
  return linkToNamed(LINKS_BY_TITLE.get(title) || PLACES, cell);
}

/** @param {TableBlock} block */
export function drawTable(block) {
  if (!block.columns.length) return el('div');
  const columns = block.columns.map((title, i) => ({title, numeric: block.align[i] === 'r'}));
  const rows = block.rows.map((row) => row.split('\t'));
  const sortsByNumber = columns.map(({numeric}, i) =>
    numeric || rows.every((row) => !row[i] || LEADING_NUMBER.test(row[i])));
  /** @param {string[]} row */
  const cells = (row) => row.map((cell, i) => columns[i].numeric ?
    el('td', 'number', cell || '–') :
    el('td', cell.length > (cell.includes(' ') ? 24 : 40) ? 'long' : '',
        cell ? linkedCell(columns[i].title, cell) : '–'));
  const {element, table} = sortableTable(columns, rows, {
    values: (row) => row.map((cell, i) => sortsByNumber[i] ? leadingNumber(cell) : cell),
    text: (row) => row.filter((_, i) => !columns[i].numeric).join(' '),
    cells,
  });
  if (block.total) table.append(el('tfoot', '', el('tr', '', ...cells(block.total.split('\t')))));
  return el('div', 'card', element);
}
