// The command's own sections, alone or behind a picker.
import {drawBars} from './blocks/bars.js';
import {drawEstimates} from './blocks/estimates.js';
import {drawGraph} from './blocks/graph.js';
import {drawHeatMap} from './blocks/heat_map.js';
import {drawLines} from './blocks/lines.js';
import {drawScatter} from './blocks/scatter.js';
import {drawTable} from './blocks/table.js';
import {drawTimeline} from './blocks/timeline.js';
import {button, drawSteps, el, matches, searchBox} from './dom.js';
import {addTarget} from './links.js';
import {formatNumber} from './numbers.js';

/** @type {Record<string, (block: any, scope: Scope) => HTMLElement>} */
const BLOCK_KINDS = {
  paragraph: (/** @type {ParagraphBlock} */ block) => drawSteps(block.steps),
  table: drawTable,
  lines: drawLines,
  heatMap: drawHeatMap,
  estimates: drawEstimates,
  timeline: drawTimeline,
  graph: drawGraph,
  scatter: drawScatter,
  bars: drawBars,
};

/**
 * @param {Block[]} blocks
 * @param {AbortSignal} signal
 */
export function drawBlocks(blocks, signal = new AbortController().signal) {
  const scope = {signal};
  return el('div', 'blocks', ...blocks.map((block) =>
    el('div', '', BLOCK_KINDS[block.kind](block, scope), !!block.note && el('p', 'note', block.note))));
}

/**
 * A part of the page. All parts exist before any is drawn, so that each can link to the others.
 * @typedef {{title: string, element: HTMLElement, draw: () => HTMLElement}} Part
 */

/**
 * @param {string} id
 * @param {string} title
 * @param {() => HTMLElement} draw
 * @returns {Part}
 */
export function part(id, title, draw) {
  const element = el('section', '', el('h2', '', title));
  addTarget(id, () => element.scrollIntoView());
  return {title, element, draw};
}

/**
 * Only the chosen section is decoded and drawn.
 * @param {string} label
 * @param {Section[]} sections
 */
function pickerPart(label, sections) {
  const shown = el('div', 'picked');
  const menu = el('select');
  menu.setAttribute('aria-label', label);
  const count = el('span', 'note');
  let current = -1;
  let leaving = new AbortController();

  /** @param {number} index */
  function show(index) {
    menu.value = `${index}`;
    count.textContent = `${formatNumber(menu.selectedIndex + 1)} of ${formatNumber(menu.length)}`;
    if (index === current) return;
    current = index;
    leaving.abort();
    leaving = new AbortController();
    shown.replaceChildren(el('h3', '', sections[index].title), drawBlocks(sections[index].blocks, leaving.signal));
  }
  function fillMenu() {
    const found = [...sections.keys()].filter((index) => matches(search, sections[index].title));
    menu.replaceChildren();
    for (const index of found) menu.add(new Option(sections[index].title, `${index}`));
    if (!found.length) count.textContent = 'Nothing matches.';
    return found;
  }
  const search = searchBox('Search', () => {
    const found = fillMenu();
    const exact = found.filter((index) => sections[index].title === search.value);
    if (found.length) show([...exact, ...found][0]);
  });
  /** @param {number} offset */
  const step = (offset) => {
    const option = menu.options[menu.selectedIndex + offset];
    if (option) show(Number(option.value));
  };
  menu.addEventListener('change', () => step(0));

  const picker = part('group:' + label, label, () => {
    fillMenu();
    show(0);
    const tools = el('div', 'tools picker', search, menu, button('', 'Previous', () => step(-1)),
        button('', 'Next', () => step(1)), count);
    return el('div', '', sections.length > 1 && tools, shown);
  });
  sections.forEach((section, index) => addTarget(section.id, () => {
    search.value = '';
    fillMenu();
    show(index);
    picker.element.scrollIntoView();
  }));
  return picker;
}

/**
 * A group stands where its first section does.
 * @param {Section[]} sections
 */
export function sectionParts(sections) {
  const groups = new Set();
  return sections.flatMap(({id, title, group, blocks}) => {
    if (!group) return [part(id, title, () => drawBlocks(blocks))];
    if (groups.has(group)) return [];
    groups.add(group);
    return [pickerPart(group, sections.filter((section) => section.group === group))];
  });
}
