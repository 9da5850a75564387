// Finds a node, GPU, job or other section by its name, or says why the page does not have it.
import {el, matcher, searchBox} from './dom.js';
import {goTo, linkTo} from './links.js';
import {formatNumber} from './numbers.js';

const RESULTS_SHOWN = 8;

/**
 * @param {string} query
 * @param {PageData} data
 */
function whyNotFound(query, data) {
  const job = /^(?:job\W*)?(\d[\d_]*)$/i.exec(query);
  if (!data.overview) return `This page has no section for “${query}”.`;
  if (job) return `Job ${job[1]} is not on this page. If the records have it, --job ${job[1]} tells its story.`;
  if (data.notes.length) return `“${query}” is not in the evidence, or did not fit on this page.`;
  return `No node, GPU or job on this page is called “${query}”.`;
}

/**
 * @param {Section[]} sections
 * @param {PageData} data
 */
export function drawSearch(sections, data) {
  const results = el('div', 'results');
  results.setAttribute('aria-live', 'polite');
  /** @type {Section[]} */
  let exact = [];
  /** @type {(query: string, isExact: boolean) => Section[]} The shortest names come first. */
  const find = (query, isExact) => {
    const matches = matcher(query, isExact);
    return sections.filter(({title}) => matches(title)).sort((a, b) => a.title.length - b.title.length);
  };
  const input = searchBox(data.overview ? 'Find a node, GPU or job' : 'Find a section', () => {
    const query = input.value.trim();
    exact = query ? find(query, true) : [];
    const found = exact.length || !query ? exact : find(query, false);
    const more = found.length - RESULTS_SHOWN;
    results.replaceChildren(...[
      query && !exact.length && el('p', 'note', whyNotFound(query, data), found.length > 0 && ' These are similar:'),
      ...found.slice(0, RESULTS_SHOWN).map(({id, title}) => linkTo(id, title)),
      more > 0 && el('p', 'note', `and ${formatNumber(more)} more`),
    ].flatMap((child) => child ? [child] : []));
  });
  input.addEventListener('keydown', ({key}) => {
    if (key === 'Enter' && exact.length) goTo(exact[0].id);
  });
  addEventListener('arrive', () => {
    input.value = '';
    exact = [];
    results.replaceChildren();
  });
  addEventListener('keydown', (event) => {
    if (event.key !== '/' || /** @type {Element} */ (event.target).matches('input, select')) return;
    event.preventDefault();
    input.focus();
  });
  input.title = 'Press / to come here';
  return el('div', 'finder', input, results);
}
