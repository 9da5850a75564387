// The ranked findings, and what was and was not checked.
import {bulletList, drawSteps, el, matches, searchBox} from './dom.js';
import {linkTo, linkToNamed} from './links.js';
import {pagedList} from './lists.js';

const OPEN_FINDINGS = 3;
const FINDINGS_WITHOUT_FILTER = 6;

/**
 * To the GPU's own section, or else its node's.
 * @param {Finding} finding
 */
function placeLink(finding) {
  const link = linkToNamed(['gpu'], finding.place);
  return link instanceof HTMLAnchorElement ? link : linkTo('host:' + finding.host, finding.place);
}

/**
 * @param {Finding} finding
 * @param {boolean} open
 */
function findingCard(finding, open) {
  /** @type {(label: string, content: Node | string | false) => HTMLElement[]} */
  const fact = (label, content) => content ? [el('dt', '', label), el('dd', '', content)] : [];
  const summary = el('summary', '',
      el('span', `badge ${finding.severity}`, finding.severity),
      el('span', 'headline', el('span', 'message', finding.message),
          el('span', 'meta', !!finding.place && placeLink(finding), el('span', '', finding.kind),
              !!finding.cost && el('span', 'cost', `Cost: ${finding.cost}`))));
  const card = el('details', `card finding ${finding.severity}`, summary, el('dl', '',
      ...fact('Evidence', finding.evidence.length > 0 && bulletList(finding.evidence)),
      ...fact('When', finding.period),
      ...fact('Node', !!finding.host && finding.host !== finding.place && linkToNamed(['host'], finding.host)),
      ...fact('Jobs', finding.jobs.length > 0 && el('span', '', ...finding.jobs.flatMap((id, i) =>
        [i ? ', ' : '', linkToNamed(['job', 'trace'], id)]))),
      ...fact('Action', finding.action.length > 0 && drawSteps(finding.action))));
  card.open = open;
  return card;
}

/**
 * @param {string} label
 * @param {string[]} values
 * @param {() => void} onChange
 */
function choiceOf(label, values, onChange) {
  const menu = el('select', '', new Option(label, ''));
  for (const value of new Set(values)) menu.add(new Option(value, value));
  menu.setAttribute('aria-label', label);
  menu.addEventListener('change', onChange);
  return menu;
}

/** @param {Finding[]} findings */
export function drawFindings(findings) {
  const cards = el('div', 'findings');
  /** @type {Finding[]} */
  let shown = [];
  const list = pagedList(cards, (/** @type {Finding} */ finding) =>
    findingCard(finding, shown.indexOf(finding) < OPEN_FINDINGS));
  const refresh = () => {
    shown = findings.filter((finding) => ['', finding.severity].includes(severity.value) &&
        ['', finding.kind].includes(kind.value) &&
        matches(search, [finding.place, finding.kind, finding.message, ...finding.jobs].join(' ')));
    list.show(shown);
  };
  const search = searchBox('Filter findings', refresh);
  const severity = choiceOf('Any severity', findings.map((finding) => finding.severity), refresh);
  const kind = choiceOf('Any kind', findings.map((finding) => finding.kind), refresh);
  refresh();
  addEventListener('beforeprint', () => {
    for (const card of cards.querySelectorAll('details')) card.open = true;
  });
  const tools = findings.length > FINDINGS_WITHOUT_FILTER && el('div', 'tools', search, severity, kind);
  return el('div', '', tools, cards, list.footer);
}

/** @param {Check[]} checks */
export function drawChecks(checks) {
  const words = {found: 'found', not_checked: 'not checked', passed: 'passed'};
  return el('div', 'card checks', ...Object.entries(words).flatMap(([status, word]) =>
    checks.filter((check) => check.status === status).map((check) => el('div', 'check',
        el('span', `badge ${status}`, status === 'passed' && check.collect.length ? 'passed in part' : word),
        el('div', '', el('b', '', check.name), el('span', 'detail', check.detail), drawSteps(check.collect))))));
}
