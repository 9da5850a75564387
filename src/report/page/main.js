// Builds the page from its data.
import {bulletList, button, drawSteps, el} from './dom.js';
import {drawChecks, drawFindings} from './findings.js';
import {followFragment, linkTo} from './links.js';
import {formatNumber} from './numbers.js';
import {drawBlocks, part, sectionParts} from './sections.js';
import {setUpTheme} from './theme.js';

/** @param {PageData} data */
function drawAnswer(data) {
  const counts = Object.entries(data.counts).filter(([, count]) => count > 0);
  const unchecked = data.checks.filter((check) => check.status === 'not_checked').length;
  const badges = el('div', 'tally',
      ...counts.map(([severity, count]) => el('span', `badge ${severity}`,
          `${formatNumber(count)} ${severity}${severity === 'warning' && count > 1 ? 's' : ''}`)),
      unchecked > 0 && el('span', 'badge', linkTo('page:checks', `${unchecked} not checked`)),
      data.warnings.length > 0 && el('span', 'badge', linkTo('page:data', 'warnings about the data')));
  return el('header', 'answer', el('h1', '', data.title),
      ...data.answer.map((step) => step.command ? drawSteps([step]) : el('p', '', step.text || '')),
      badges, ...data.notes.map((note) => el('div', 'note left-out', note)));
}

/** @param {PageData} data */
function drawProvenance(data) {
  /** @type {(title: string, items: string[]) => HTMLElement | false} */
  const list = (title, items) => items.length > 0 && el('div', 'card', el('h4', '', title), bulletList(items));
  return el('div', 'blocks', list('Warnings', data.warnings), list('Assumed', data.assumptions),
      drawBlocks([data.inputs]));
}

/** @param {PageData} data */
function drawPage(data) {
  const parts = sectionParts(data.sections.filter(({leads}) => leads));
  if (data.findings.length) parts.push(part('page:findings', 'Findings', () => drawFindings(data.findings)));
  parts.push(...sectionParts(data.sections.filter(({leads}) => !leads)));
  if (data.checks.length) parts.push(part('page:checks', 'Checks', () => drawChecks(data.checks)));
  if (data.warnings.length + data.assumptions.length + data.inputs.rows.length) {
    parts.push(part('page:data', 'About the data', () => drawProvenance(data)));
  }
  const contents = el('nav', '', ...parts.filter(({title}) => title)
      .map(({title, element}) => button('quiet', title, () => element.scrollIntoView())));
  const brand = el('span', 'brand', 'gputriage', el('span', '', data.command));
  document.body.append(el('div', 'bar', el('div', '', brand, contents, setUpTheme())),
      el('main', '', drawAnswer(data), ...parts.map(({element}) => element),
          el('footer', 'note', 'Made by gputriage. One file that uses no network. Charts by dygraphs (MIT).')));
  for (const {element, draw} of parts) element.append(draw());
  addEventListener('hashchange', followFragment);
  followFragment();
}

drawPage(JSON.parse(`${/** @type {HTMLElement} */ (document.getElementById('report-data')).textContent}`));
