// What a reader sees first: a diagnosis's overview, or another command's answer.
import {ledgerPicture} from './blocks/ledger.js';
import {commandLine, drawSteps, el} from './dom.js';
import {hasTarget, linkTo} from './links.js';
import {formatCount, formatNumber, formatPeriod} from './numbers.js';

/** @param {PageData} data */
function drawTally(data) {
  const counts = Object.entries(data.counts).filter(([, count]) => count > 0);
  const unchecked = data.checks.filter((check) => check.status === 'not_checked').length;
  /** @type {(tone: string, id: string, text: string) => HTMLElement} */
  const badge = (tone, id, text) => el('span', `badge ${tone}`, linkTo(id, text));
  return el('div', 'tally',
      ...counts.map(([severity, count]) => badge(severity, `severity:${severity}`,
          severity === 'warning' ? formatCount(count, severity) : `${formatNumber(count)} ${severity}`)),
      unchecked > 0 && badge('', 'page:checks', `${unchecked} not checked`),
      data.warnings.length > 0 && badge('', 'page:data', 'warnings about the data'),
      data.notes.length > 0 && badge('', 'page:left-out', 'not everything fits on this page'));
}

/** @param {PageData} data */
function drawAnswer(data) {
  return el('header', 'answer', el('h1', '', data.title),
      ...data.answer.map((step) => step.command ? commandLine(step.command) : el('p', '', step.text || '')),
      drawTally(data));
}

/**
 * @param {Pointer} pointer
 * @param {Finding[]} findings
 */
function pointerRow({finding, label, text, command}, findings) {
  const standing = findings[finding] ? findings[finding].severity : '';
  const flag = el('span', `flag ${standing}`);
  flag.title = standing;
  const link = linkTo(standing ? `finding:${finding + 1}` : 'page:left-out', label);
  return el('li', '', flag, el('div', '', link, el('p', '', text), !!command && commandLine(command)));
}

/**
 * @param {Overview} overview
 * @param {PageData} data
 */
function drawActions({actions}, {findings, counts}) {
  const open = counts.critical + counts.warning;
  const isCritical = (/** @type {Pointer} */ {finding}) => (findings[finding] || {}).severity === 'critical';
  const untold = counts.critical - actions.filter(isCritical).length;
  const rest = el('p', 'note', 'These cost the most for each hour that they wait. ',
      linkTo('page:findings', `${formatNumber(open - actions.length)} more`), ' also need action',
      ...untold > 0 ? [', ', linkTo('severity:critical', `${formatNumber(untold)} of them critical`)] : [], '.');
  return el('div', 'card panel actions', el('h4', '', 'What to do now'),
      el('ul', '', ...actions.map((action) => pointerRow(action, findings))),
      open > actions.length && rest, !open && el('p', '', 'No finding asks for action.'));
}

/**
 * @param {Overview} overview
 * @param {PageData} data
 */
function drawOverview(overview, data) {
  const {period, ledger, changes, changesInWords} = overview;
  const timeline = hasTarget('page:timeline') ? 'page:timeline' : 'page:data';
  const targetOf = (/** @type {string} */ line) => hasTarget(`line:${line}`) ? `line:${line}` : timeline;
  const picture = ledger.rows.length > 0 && ledgerPicture(ledger, targetOf);
  const cost = !!overview.costInWords && el('p', 'findings-cost', linkTo('costs', overview.costInWords));
  if (picture && cost) picture.append(cost);
  const isOfOneJob = data.title === overview.headline;  // its remarks are its story
  const title = isOfOneJob ? 'GPU diagnosis' : data.title;
  return el('header', 'overview-screen',
      el('p', 'period', title, !!period && ' · ', !!period && linkTo(timeline, formatPeriod(period))),
      el('h1', '', overview.headline),
      !!overview.unexamined && el('p', 'unexamined', linkTo('page:data', overview.unexamined)),
      el('p', isOfOneJob ? 'opening' : 'remarks', overview.remarks.join(' ')), drawTally(data),
      picture || cost,
      el('div', 'panels', drawActions(overview, data),
          !!changesInWords && el('div', 'card panel changes', el('h4', '', 'What changed'),
              el('ul', '', ...changes.map((change) => pointerRow(change, data.findings))),
              el('p', 'note', changesInWords))),
      el('details', 'in-words', el('summary', '', 'The whole answer in words'), drawSteps(data.answer)));
}

/** @param {PageData} data */
export function drawFirstScreen(data) {
  return data.overview ? drawOverview(data.overview, data) : drawAnswer(data);
}
