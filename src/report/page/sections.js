// The command's own sections, alone or behind a picker.
import {drawBars} from './blocks/bars.js';
import {drawEstimates} from './blocks/estimates.js';
import {drawGraph} from './blocks/graph.js';
import {drawHeatMap} from './blocks/heat_map.js';
import {ledgerPicture} from './blocks/ledger.js';
import {drawLines} from './blocks/lines.js';
import {drawScatter} from './blocks/scatter.js';
import {drawTable} from './blocks/table.js';
import {drawTimeline} from './blocks/timeline.js';
import {button, drawSteps, el} from './dom.js';
import {addTarget, goTo, keepChoice} from './links.js';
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
  ledger: (/** @type {LedgerBlock} */ block) => ledgerPicture(block),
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
 * @typedef {{id: string, title: string, element: HTMLElement, draw: () => void}} Part
 * @typedef {(story: Section, signal: AbortSignal) => HTMLElement} DrawStory
 */

/**
 * @param {string} id
 * @param {string} title
 * @param {() => HTMLElement} content
 * @returns {Part}
 */
export function part(id, title, content) {
  const element = el('section', '', el('h2', '', title));
  addTarget(id, () => element);
  return {id, title, element, draw: () => element.append(content())};
}

/**
 * The menu and the buttons that go from one section of a group to another.
 * @param {string} label
 * @param {Section[]} listed
 */
function pickerTools(label, listed) {
  const menu = el('select');
  menu.setAttribute('aria-label', label);
  const count = el('span', 'note');
  /** @param {number} offset */
  const step = (offset) => {
    const section = listed[menu.selectedIndex + offset];
    if (section) goTo(section.id);
  };
  menu.addEventListener('change', () => step(0));
  const element = el('div', 'tools picker', menu, button('', 'Previous', () => step(-1)),
      button('', 'Next', () => step(1)), count);
  /** @param {Section} section */
  function select(section) {
    if (!menu.length) menu.append(...listed.map(({title}) => new Option(title)));
    menu.selectedIndex = listed.indexOf(section);
    count.textContent = `${formatNumber(menu.selectedIndex + 1)} of ${formatNumber(listed.length)}`;
    element.hidden = listed.length < 2 || menu.selectedIndex < 0;
  }
  return {element, select};
}

/**
 * Only the chosen section is decoded and drawn. Stories have a screen of their own, and other groups stay in the page.
 * @param {string} label
 * @param {Section[]} sections
 * @param {DrawStory} drawStory
 * @returns {Part}
 */
function pickerPart(label, sections, drawStory) {
  const {isStory} = sections[0];
  const listed = sections.filter(({isBrief}) => !isBrief);
  const tools = pickerTools(label, listed);
  const title = el(isStory ? 'h1' : 'h3');
  const shown = el('div');
  const element = isStory ?
    el('section', 'view picked', el('div', 'story-head', title, tools.element), shown) :
    el('section', 'picked', el('h2', '', label), tools.element, title, shown);
  element.hidden = isStory;
  let current = -1;
  let leaving = new AbortController();
  /** @param {number} index */
  function show(index) {
    if (index === current) return element;
    const section = sections[current = index];
    leaving.abort();
    leaving = new AbortController();
    tools.select(section);
    title.textContent = section.title;
    shown.replaceChildren(isStory ? drawStory(section, leaving.signal) : drawBlocks(section.blocks, leaving.signal));
    return element;
  }
  sections.forEach(({id}, index) => addTarget(id, () => show(index)));
  addTarget(`group:${label}`, () => show(isStory ? 0 : current));
  if (!isStory) keepChoice(`group:${label}`, () => current, (index) => show(sections[index] ? index : 0));
  return {id: `group:${label}`, title: listed.length ? label : '', element, draw: () => isStory || show(0)};
}

/**
 * A group stands where its first section does.
 * @param {Section[]} sections
 * @param {DrawStory} drawStory
 */
export function sectionParts(sections, drawStory) {
  const groups = new Set();
  return sections.flatMap(({id, title, group, blocks, isStory}) => {
    if (!group) return [part(id, title, () => drawBlocks(blocks))];
    const key = `${isStory} ${group}`;
    if (groups.has(key)) return [];
    groups.add(key);
    const members = sections.filter((other) => other.group === group && other.isStory === isStory);
    return [pickerPart(group, members, drawStory)];
  });
}
