// Builds the page from its data.
import {bulletList, el} from './dom.js';
import {drawChecks, findingsPart} from './findings.js';
import {drawFirstScreen} from './first_screen.js';
import {readFleet} from './fleet/fleet.js';
import {drawFleetMap} from './fleet/map.js';
import {drawFleetTimeline, hasTimeline} from './fleet/timeline.js';
import {HOME, addTarget, hasTarget, startNavigation} from './links.js';
import {drawMenu} from './menu.js';
import {drawSearch} from './search.js';
import {drawBlocks, part, sectionParts} from './sections.js';
import {briefStories, drawStory} from './stories.js';

/** @type {FleetData} */
const NO_FLEET = {whole: null, step: 0, isMapped: false, lines: [], nodes: [], courses: []};

/** @param {PageData} data */
function drawProvenance(data) {
  /** @type {(title: string, items: string[]) => HTMLElement | false} */
  const list = (title, items) => items.length > 0 && el('div', 'card', el('h4', '', title), bulletList(items));
  return el('div', 'blocks', list('Warnings', data.warnings), list('Assumed', data.assumptions),
      drawBlocks([data.inputs]));
}

/**
 * @param {PageData} data
 * @param {Section[]} sections
 * @param {import('./fleet/fleet.js').Fleet} fleet
 */
function partsOf(data, sections, fleet) {
  /** @param {boolean} leading */
  const ownParts = (leading) => sectionParts(sections.filter(({leads}) => leads === leading),
      (story, signal) => drawStory(story, data.findings, fleet, signal));
  const parts = ownParts(true);
  if (fleet.isMapped) parts.push(part('page:map', 'The fleet', () => drawFleetMap(fleet)));
  if (hasTimeline(fleet)) parts.push(part('page:timeline', 'Timeline', () => drawFleetTimeline(fleet)));
  if (data.findings.length) parts.push(findingsPart(data.findings));
  parts.push(...ownParts(false));
  if (data.checks.length) parts.push(part('page:checks', 'Checks', () => drawChecks(data.checks)));
  const leftOut = [...data.notes, ...data.overview ? data.overview.leftOut : []];
  if (leftOut.length) parts.push(part('page:left-out', 'Left out', () => el('div', 'card', bulletList(leftOut))));
  if (data.warnings.length + data.assumptions.length + data.inputs.rows.length) {
    parts.push(part('page:data', 'About the data', () => drawProvenance(data)));
  }
  return parts;
}

/** For an address that names a place which this page does not have. */
function missingPlaceNote() {
  const note = el('p', 'unexamined');
  addEventListener('arrive', (event) => {
    const {id} = /** @type {CustomEvent} */ (event).detail;
    note.hidden = hasTarget(id);
    note.textContent = note.hidden ? '' : `This page has no “${id}”, so here is its beginning.`;
  });
  return note;
}

/** @param {PageData} data */
function drawPage(data) {
  const home = el('div', 'view');
  addTarget(HOME, () => home);
  const fleet = readFleet(data.fleet || NO_FLEET, data.overview ? data.overview.period : null);
  const sections = [...data.sections, ...briefStories(fleet, data.sections)];
  const parts = partsOf(data, sections, fleet);
  const elements = parts.map(({element}) => element);
  home.append(missingPlaceNote(), drawFirstScreen(data), ...elements.filter((element) => !element.matches('.view')));
  const grouped = sections.filter(({group}) => group);
  document.body.append(drawMenu(data.command, parts, grouped.length > 1 && drawSearch(grouped, data)),
      el('main', '', home, ...elements.filter((element) => element.matches('.view')),
          el('footer', 'note', 'Made by gputriage. One file that uses no network. Charts by dygraphs (MIT).')));
  for (const {draw} of parts) draw();
  startNavigation();
}

drawPage(JSON.parse(`${/** @type {HTMLElement} */ (document.getElementById('report-data')).textContent}`));
