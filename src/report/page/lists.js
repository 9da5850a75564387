// Long lists and tables, drawn a page at a time. Paper gets more rows, and no filter.
import {button, el, matcher, searchBox} from './dom.js';
import {keepState} from './links.js';
import {formatNumber} from './numbers.js';

export const PAGE_ROWS = 16;
const MORE_ROWS = 100;
const PRINTED_ROWS = 64;

/**
 * @template Item
 * @param {HTMLElement} container
 * @param {(item: Item, place: number) => HTMLElement} draw
 * @param {number} firstRows
 */
export function pagedList(container, draw, firstRows = PAGE_ROWS) {
  /** @type {Item[]} */
  let all = [];
  /** @type {Item[]} */
  let items = [];
  /** @type {{items: Item[], rows: Element[]} | null} */
  let onScreen = null;
  const count = el('span');
  const more = button('', 'Show more', () => {
    const shown = container.childElementCount;
    extendTo(shown + MORE_ROWS);
    const first = /** @type {HTMLElement} */ (container.children[shown]);
    first.tabIndex = -1;
    first.focus({preventScroll: true});
  });
  const footer = el('div', 'pager', count, more);
  /** @param {number} rows */
  function extendTo(rows) {
    const drawn = container.childElementCount;
    container.append(...items.slice(drawn, rows).map((item, i) => draw(item, drawn + i)));
    const shown = container.childElementCount;
    count.textContent = shown ? `${formatNumber(shown)} of ${formatNumber(items.length)} shown` : 'Nothing matches.';
    more.hidden = shown === items.length;
    footer.hidden = more.hidden && (shown > 0 || !all.length);
  }
  /**
   * @param {Item[]} newItems
   * @param {(item: Item) => boolean} isWanted
   */
  function show(newItems, isWanted = () => true) {
    [all, items] = [newItems, newItems.filter(isWanted)];
    container.replaceChildren();
    extendTo(items.length <= 1.5 * firstRows ? items.length : firstRows);
  }
  footer.addEventListener('paper', (event) => {
    const isPrinting = /** @type {CustomEvent} */ (event).detail;
    if (isPrinting === !!onScreen) return;
    const restored = onScreen;
    onScreen = restored ? null : {items, rows: [...container.children]};
    items = restored ? restored.items : all;
    container.replaceChildren(...restored ? restored.rows : []);
    extendTo(onScreen ? Math.max(PRINTED_ROWS, onScreen.rows.length) : 0);
  });
  return {
    footer,
    show,
    /**
     * Back and reload bring back the rows that were shown, and the choices that ordered and filtered them.
     * @template Choices
     * @param {() => Choices} read
     * @param {(choices: Choices) => void} restore
     */
    keep(read, restore) {
      keepState(footer, () => ({choices: read(), rows: container.childElementCount}), ({choices, rows}) => {
        if (JSON.stringify(choices) !== JSON.stringify(read())) restore(choices);
        extendTo(rows);
      });
    },
    /** @param {Item} item Its row, or nothing where it is filtered out. */
    rowOf(item) {
      extendTo(items.indexOf(item) + 1);
      return /** @type {HTMLElement | undefined} */ (container.children[items.indexOf(item)]);
    },
  };
}

/** @param {boolean} isPrinting */
export function fitListsToPaper(isPrinting) {
  for (const pager of document.querySelectorAll('.view:not([hidden]) .pager')) {
    pager.dispatchEvent(new CustomEvent('paper', {detail: isPrinting}));
  }
  // Paper does not scroll, so a table that is too wide is made smaller.
  for (const table of document.querySelectorAll('table')) {
    const room = /** @type {HTMLElement} */ (table.parentElement).clientWidth;
    table.style.setProperty('zoom', isPrinting && table.offsetWidth > room ? `${room / table.offsetWidth}` : '');
  }
}

export const naturalOrder = new Intl.Collator('en', {numeric: true});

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
 * @param {object} of
 * @param {(row: Row) => (string | number)[]} of.values To sort by.
 * @param {(row: Row) => string} of.text To filter by.
 * @param {(row: Row) => HTMLElement[]} of.cells
 */
export function sortableTable(columns, rows, of) {
  let sorted = rows;
  let order = {column: -1, descending: false};
  const body = el('tbody');
  const list = pagedList(body, (/** @type {Row} */ row) => el('tr', '', ...of.cells(row)));
  const refresh = () => {
    const matches = matcher(filter.value);
    list.show(sorted, (row) => !filter.value || matches(of.text(row)));
  };
  const filter = searchBox('Filter rows', refresh);
  const headers = columns.map(({title, numeric}, column) => {
    const header = el('th', numeric ? 'number' : '', button('', title, () =>
      sortBy({column, descending: order.column === column ? !order.descending : numeric})));
    header.scope = 'col';
    return header;
  });
  /** @param {typeof order} chosen */
  function sortBy(chosen) {
    const {column, descending} = order = chosen;
    for (const header of headers) header.removeAttribute('aria-sort');
    sorted = rows;
    if (headers[column]) {
      headers[column].setAttribute('aria-sort', descending ? 'descending' : 'ascending');
      sorted = rows.map((row) => ({row, key: of.values(row)[column]}))
          .sort((a, b) => compareCells(a.key, b.key, descending ? -1 : 1)).map(({row}) => row);
    }
    refresh();
  }
  list.keep(() => ({...order, query: filter.value}), ({column, descending, query}) => {
    filter.value = query;
    sortBy({column, descending});
  });
  refresh();
  const table = el('table', '', el('thead', '', el('tr', '', ...headers)), body);
  const tools = rows.length > PAGE_ROWS && el('div', 'tools', filter);
  return {element: el('div', 'table', tools, el('div', 'scroller', table), list.footer), table, filter, refresh};
}
