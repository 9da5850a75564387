// The ranked findings, and what was and was not checked.
import {bulletList, drawSteps, el, matcher, searchBox} from './dom.js';
import {addTarget, keepState, linkTo, linkToNamed} from './links.js';
import {pagedList} from './lists.js';
import {formatCount} from './numbers.js';

const OPEN_FINDINGS = 3;
const FINDINGS_WITHOUT_FILTER = 6;

/**
 * @param {string[]} kinds
 * @param {string[]} names
 */
function linkList(kinds, names) {
  return el('span', '', ...names.flatMap((name, i) => [i ? ', ' : '', linkToNamed(kinds, name)]));
}

/**
 * To the GPU's own section, or else to its nodes'.
 * @param {Finding} finding
 */
function placeLink({place, hosts}) {
  if (!place) return hosts.length > 0 && linkList(['host'], hosts);
  const link = linkToNamed(['gpu'], place);
  return link instanceof HTMLAnchorElement ? link : linkTo('host:' + hosts[0], place);
}

/**
 * @param {Finding[]} findings
 * @param {number} index
 * @param {boolean} open
 */
function findingCard(findings, index, open) {
  const finding = findings[index];
  /** @type {(label: string, content: Node | string | false) => HTMLElement[]} */
  const fact = (label, content) => content ? [el('dt', '', label), el('dd', '', content)] : [];
  const summary = el('summary', '',
      el('span', `badge ${finding.severity}`, finding.severity),
      el('span', 'headline', el('span', 'message', el('span', 'rank', `#${index + 1}`), finding.message),
          el('span', 'meta', placeLink(finding), el('span', '', finding.kind),
              !!finding.cost && el('span', 'cost', `Cost: ${finding.cost}`))));
  const isOfGpu = !!finding.place && finding.hosts.length > 0 && finding.hosts[0] !== finding.place;
  const card = el('details', `card finding ${finding.severity}`, summary, el('dl', '',
      ...fact('Evidence', finding.evidence.length > 0 && bulletList(finding.evidence)),
      ...fact('When', finding.period),
      ...fact('Node', isOfGpu && linkList(['host'], finding.hosts)),
      ...fact('Jobs', finding.jobs.length > 0 && linkList(['job', 'trace'], finding.jobs)),
      ...fact('Action', finding.action.length > 0 && drawSteps(finding.action))));
  card.open = open || document.documentElement.matches('.printing');
  return card;
}

/**
 * @param {Finding[]} findings The list's items are their indices.
 * @param {number} openCount
 */
function findingList(findings, openCount) {
  const cards = el('div', 'findings');
  const list = pagedList(cards, (/** @type {number} */ index, place) =>
    findingCard(findings, index, place < openCount));
  const drawnCards = () => [...cards.querySelectorAll('details')];
  // After the list, whose own state says which cards there are.
  const end = el('div');
  keepState(end, () => drawnCards().map(({open}) => open),
      (open) => drawnCards().forEach((card, i) => card.open = !!open[i]));
  return {cards, list, element: el('div', '', cards, list.footer, end)};
}

/**
 * @param {Finding[]} findings
 * @param {number[]} own
 */
export function drawOwnFindings(findings, own) {
  const {list, element} = findingList(findings, 1);
  const present = own.filter((index) => index < findings.length);
  list.show(present);
  list.keep(() => null, () => {});
  const missing = own.length - present.length;
  return el('div', '', element,
      missing > 0 && el('p', 'note', `${formatCount(missing, 'finding')} did not fit on this page; --json has all.`));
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

/**
 * Besides the list itself, links can go to one finding, to those of a severity, and to those on a line of the ledger.
 * @param {Finding[]} findings
 * @returns {import('./sections.js').Part}
 */
export function findingsPart(findings) {
  const {cards, list, element: listed} = findingList(findings, OPEN_FINDINGS);
  const refresh = () => {
    const matches = matcher(search.value);
    list.show([...findings.keys()], (index) => {
      const finding = findings[index];
      return ['', finding.severity].includes(severity.value) && ['', finding.kind].includes(kind.value) &&
          ['', ...finding.lines].includes(line.value) &&
          matches([finding.place, ...finding.hosts, finding.kind, finding.message, ...finding.jobs].join(' '));
    });
  };
  const search = searchBox('Filter findings', refresh);
  const severity = choiceOf('Any severity', findings.map((finding) => finding.severity), refresh);
  const kind = choiceOf('Any kind', findings.map((finding) => finding.kind), refresh);
  const line = choiceOf('Any line of the ledger', findings.flatMap((finding) => finding.lines), refresh);
  line.hidden = line.length < 2;
  const filters = [search, severity, kind, line];
  const tools = el('div', 'tools', ...filters);
  const element = el('section', '', el('h2', '', 'Findings'), tools, listed);
  /** @param {string[]} values */
  function filterBy(values) {
    if (filters.some((filter, i) => filter.value !== (values[i] || '')) || !cards.childElementCount) {
      filters.forEach((filter, i) => filter.value = values[i] || '');
      refresh();
    }
    tools.hidden = findings.length <= FINDINGS_WITHOUT_FILTER && !values.some(Boolean);
    return element;
  }
  list.keep(() => filters.map(({value}) => value), filterBy);

  addTarget('page:findings', () => filterBy([]));
  findings.forEach((finding, index) => {
    addTarget(`severity:${finding.severity}`, () => filterBy(['', finding.severity]));
    for (const name of finding.lines) addTarget(`line:${name}`, () => filterBy(['', '', '', name]));
    addTarget(`finding:${index + 1}`, () => {
      if (!list.rowOf(index)) filterBy([]);
      const card = /** @type {HTMLDetailsElement} */ (list.rowOf(index));
      card.open = true;
      return card;
    });
  });
  return {id: 'page:findings', title: 'Findings', element, draw: () => filterBy([])};
}

/** @param {Check[]} checks */
export function drawChecks(checks) {
  const words = {found: 'found', not_checked: 'not checked', passed: 'passed'};
  return el('div', 'card checks', ...Object.entries(words).flatMap(([status, word]) =>
    checks.filter((check) => check.status === status).map((check) => el('div', 'check',
        el('span', `badge ${status}`, status === 'passed' && check.collect.length ? 'passed in part' : word),
        el('div', '', el('b', '', check.name), el('span', 'detail', check.detail), drawSteps(check.collect))))));
}
