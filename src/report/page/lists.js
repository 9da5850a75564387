// Long lists and tables, drawn a page at a time.
import {button, el, matches, searchBox} from './dom.js';
import {formatNumber} from './numbers.js';

export const PAGE_ROWS = 16;
const MORE_ROWS = 100;

/**
 * @template Item
 * @param {HTMLElement} container
 * @param {(item: Item) => HTMLElement} draw
 */
export function pagedList(container, draw) {
  /** @type {Item[]} */
  let items = [];
  const count = el('span');
  const more = button('', 'Show more', () => extend(MORE_ROWS));
  const footer = el('div', 'pager', count, more);
  /** @param {number} rows */
  function extend(rows) {
    container.append(...items.slice(container.childElementCount, container.childElementCount + rows).map(draw));
    const shown = container.childElementCount;
    count.textContent = shown ? `${formatNumber(shown)} of ${formatNumber(items.length)} shown` : 'Nothing matches.';
    more.hidden = shown === items.length;
    footer.hidden = more.hidden && shown > 0;
  }
  /** @param {Item[]} newItems */
  function show(newItems) {
    items = newItems;
    container.replaceChildren();
    extend(PAGE_ROWS);
  }
  return {footer, show};
}

const naturalOrder = new Intl.Collator('en', {numeric: true});

/**
 * Missing values go last in both directions.
 * @param {string | number} a
 * @param {string | number} b
 * @param {number} direction
 */
function compareCells(a, b, direction) {
  const missing = Number(a === '' || Number.isNaN(a)) - Number(b === '' || Number.isNaN(b));
  if (missing) return missing;
  return direction * (typeof a === 'number' && typeof b === 'number' ? a - b : naturalOrder.compare(`${a}`, `${b}`));
}

/**
 * A table that can be sorted by any column and, when long, filtered.
 * @template Row
 * @param {{title: string, numeric: boolean}[]} columns
 * @param {Row[]} rows
 * @param {(row: Row) => (string | number)[]} valuesOf
 * @param {(row: Row) => HTMLElement[]} cellsOf
 */
export function sortableTable(columns, rows, valuesOf, cellsOf) {
  let entries = rows.map((row) => ({row, values: valuesOf(row)}));
  const body = el('tbody');
  const list = pagedList(body, (/** @type {Row} */ row) => el('tr', '', ...cellsOf(row)));
  const refresh = () => list.show(entries
      .filter(({values}) => matches(filter, values.filter((value) => typeof value === 'string').join(' ')))
      .map(({row}) => row));
  const filter = searchBox('Filter rows', refresh);
  const headers = columns.map(({title, numeric}, column) => {
    const header = el('th', numeric ? 'number' : '', button('', title, () => {
      const sorted = header.getAttribute('aria-sort');
      const descending = sorted ? sorted === 'ascending' : numeric;
      for (const other of headers) other.removeAttribute('aria-sort');
      header.setAttribute('aria-sort', descending ? 'descending' : 'ascending');
      entries = entries.sort((a, b) => compareCells(a.values[column], b.values[column], descending ? -1 : 1));
      refresh();
    }));
    header.scope = 'col';
    return header;
  });
  refresh();
  const table = el('table', '', el('thead', '', el('tr', '', ...headers)), body);
  const tools = rows.length > PAGE_ROWS && el('div', 'tools', filter);
  return {element: el('div', 'table', tools, el('div', 'scroller', table), list.footer), filter, refresh};
}
