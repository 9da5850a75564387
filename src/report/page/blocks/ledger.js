// The lines of a ledger as one bar, with the hours and the money of each beneath it.
import {el} from '../dom.js';
import {linkTo} from '../links.js';
import {formatNumber} from '../numbers.js';

/** @type {Record<string, string>} */
export const LINE_MEANINGS = {
  working: 'seen at work',
  slowed: 'lost to heat, a low clock or a slow peer',
  lost: 'work that a fault threw away',
  hung: 'held, and spinning without progress',
  idle: 'held, but under 5% utilised',
  down: 'dead, or out of service',
  unallocated: 'held by nobody',
  unobserved: 'nothing shows what it did',
};

/** @param {string} line */
export const lineSwatch = (line) => el('i', `swatch fill-${line}`);

/** @param {number} share A part is never rounded to nothing, or to the whole. */
function formatShare(share) {
  if (share < 0.0005) return 'under 0.1%';
  if (share >= 0.9995) return share < 1 ? 'over 99.9%' : '100%';
  return `${formatNumber(100 * share, share < 0.1 || share > 0.99 ? 1 : 0)}%`;
}

/**
 * @param {LedgerBlock} block
 * @param {(line: string) => string} targetOf
 */
export function ledgerPicture(block, targetOf = () => '') {
  const totalHours = block.rows.reduce((sum, [, hours]) => sum + hours, 0);
  const totalCost = block.rows.reduce((sum, [, , cost]) => sum + (cost || 0), 0);
  const decimals = totalHours >= 1e4 ? 0 : totalHours >= 10 ? 1 : totalHours >= 0.1 ? 2 : 4;
  const least = 10 ** -decimals;
  const formatHours = (/** @type {number} */ hours) =>
    hours < least / 2 ? `under ${formatNumber(least, decimals)}` : formatNumber(hours, decimals);
  const formatMoney = (/** @type {number} */ cost) => formatNumber(cost, totalCost >= 1e4 ? 0 : 2);
  const bar = el('div', 'ledger-bar', ...block.rows.map(([line, hours]) => {
    const share = el('span', `fill-${line}`);
    share.style.flexGrow = `${1000 * hours / totalHours}`;
    share.title = `${line}: ${formatHours(hours)} GPU-hours`;
    return share;
  }));
  const lines = block.rows.map(([line, hours, cost]) => {
    const tile = linkTo(targetOf(line), el('span', 'name', lineSwatch(line), line),
        el('span', 'amount', el('b', 'hours', formatHours(hours)), ` h · ${formatShare(hours / totalHours)}`),
        cost !== null && el('span', 'amount', 'worth ', el('b', 'money', formatMoney(cost))),
        el('span', 'note', LINE_MEANINGS[line]));
    tile.className = 'ledger-line';
    return tile;
  });
  const total = el('span', 'total', el('b', 'hours', formatHours(totalHours)), ' GPU-hours',
      ...block.prices ? [', worth ', el('b', 'money', formatMoney(totalCost)), ` at ${block.prices}`] : []);
  return el('figure', 'card ledger', el('figcaption', '', el('h4', '', block.title), total), bar,
      el('div', 'ledger-lines', ...lines));
}
