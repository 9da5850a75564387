// Where the reader is. The address's fragment names the place, so Back and reload work and a link can be passed on.
import {el} from './dom.js';

export const HOME = 'page:top';
const SAVE_AFTER_MS = 150;
// A reload may bring a newer report, whose tables are not those that the saved states describe.
const WRITTEN_AT = document.lastModified;

/** @type {Map<string, () => HTMLElement>} */
const linkTargets = new Map();
/** @type {Map<string, {read: () => any, restore: (value: any) => void}>} */
const keptChoices = new Map();
/** @type {WeakMap<Element, {read: () => any, restore: (value: any) => void}>} */
const keptStates = new WeakMap();

/**
 * @param {string} id
 * @param {() => HTMLElement} reveal Makes the place ready, and returns the element to land on.
 */
export function addTarget(id, reveal) {
  if (!linkTargets.has(id)) linkTargets.set(id, reveal);
}

/** @param {string} id */
export const hasTarget = (id) => linkTargets.has(id);

/** @param {string} id */
const fragmentOf = (id) => '#' + encodeURIComponent(id);

function idInAddress() {
  try {
    return decodeURIComponent(location.hash.slice(1)) || HOME;
  } catch (error) {
    return location.hash.slice(1);  // a mail program may cut an address anywhere
  }
}

/**
 * A choice of what the page shows, which the address does not hold, comes back with the place.
 * @template Value
 * @param {string} name
 * @param {() => Value} read
 * @param {(value: Value) => void} restore
 */
export function keepChoice(name, read, restore) {
  keptChoices.set(name, {read, restore});
}

/**
 * So does the state of an element on the screen, such as a table's order, even if the element has been drawn anew.
 * @template Value
 * @param {HTMLElement} element
 * @param {() => Value} read
 * @param {(value: Value) => void} restore
 */
export function keepState(element, read, restore) {
  element.classList.add('kept');
  keptStates.set(element, {read, restore});
}

const visibleStates = () =>
  [...document.querySelectorAll('.view:not([hidden]) .kept')].flatMap((element) => keptStates.get(element) || []);
const visibleLinks = () => [...document.querySelectorAll('.view:not([hidden]) a')];

function savePlace() {
  const choices = Object.fromEntries([...keptChoices].map(([name, {read}]) => [name, read()]));
  const link = visibleLinks().findIndex((other) => other === document.activeElement);
  const states = visibleStates().map(({read}) => read());
  history.replaceState({top: scrollY, choices, states, writtenAt: WRITTEN_AT, link}, '');
}

/** @param {HTMLElement} element */
function showViewOf(element) {
  const view = element.closest('.view');
  if (!(view instanceof HTMLElement) || !view.hidden) return;
  for (const other of document.querySelectorAll('.view')) other.toggleAttribute('hidden', other !== view);
  dispatchEvent(new Event('restyle'));
}

/**
 * @typedef {{top: number, choices: Record<string, unknown>, states: unknown[], writtenAt: string, link: number}} Place
 * @param {Place | null} saved
 */
function arrive(saved) {
  const id = idInAddress();
  const stays = !saved && document.activeElement && document.activeElement.closest('.picker');
  const element = /** @type {() => HTMLElement} */ (linkTargets.get(id) || linkTargets.get(HOME))();
  for (const [name, {restore}] of keptChoices) {
    if (saved && name in saved.choices) restore(saved.choices[name]);
  }
  showViewOf(element);
  if (saved && saved.writtenAt === WRITTEN_AT) visibleStates().forEach(({restore}, i) => restore(saved.states[i]));
  dispatchEvent(new CustomEvent('arrive', {detail: {id, element}}));
  if (stays && element.contains(stays)) return;  // stepping through a picker
  const followed = saved && visibleLinks()[saved.link];
  const focused = /** @type {HTMLElement} */ (followed || element.querySelector(':scope > summary') || element);
  if (focused === element) element.tabIndex = -1;
  if (saved || location.hash) focused.focus({preventScroll: true});
  if (saved || element.matches('.view')) scrollTo(0, saved ? saved.top : 0);
  else element.scrollIntoView();
}

/** @param {string} id */
export function goTo(id) {
  if (id !== idInAddress()) {
    savePlace();
    history.pushState(null, '', fragmentOf(id));
  }
  arrive(null);
}

/** Goes to the address's place, and follows it from then on. */
export function startNavigation() {
  history.scrollRestoration = 'manual';
  let saving = 0;
  addEventListener('popstate', () => {
    clearTimeout(saving);
    arrive(history.state);
  });
  for (const type of ['scroll', 'input', 'click']) {
    addEventListener(type, () => {
      clearTimeout(saving);
      saving = setTimeout(savePlace, SAVE_AFTER_MS);
    }, {passive: true});
  }
  addEventListener('click', (event) => {
    const link = /** @type {Element} */ (event.target).closest('a[href^="#"]');
    if (!(link instanceof HTMLAnchorElement) || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    goTo(decodeURIComponent(link.hash.slice(1)));
  });
  arrive(history.state);
}

/**
 * A link, or plain text where the page has no such place.
 * @param {string} id
 * @param {...import('./dom.js').Child} content
 */
export function linkTo(id, ...content) {
  if (!hasTarget(id)) return el('span', '', ...content);
  const link = el('a', '', ...content);
  link.href = fragmentOf(id);
  return link;
}

/**
 * A link to the first kind of section that the page has under this name.
 * @param {string[]} kinds
 * @param {string} name
 */
export function linkToNamed(kinds, name) {
  return linkTo(kinds.map((kind) => `${kind}:${name}`).find(hasTarget) || '', name);
}

/**
 * A link for the pointer only, where thousands of stops would bury a keyboard's way. The search reaches them all.
 * @param {string} id
 * @param {string} className
 * @param {string} readout
 */
export function cellLink(id, className, readout) {
  const cell = linkTo(id);
  cell.className = className;
  cell.dataset.readout = readout;
  cell.setAttribute('aria-label', readout);
  if (cell instanceof HTMLAnchorElement) cell.tabIndex = -1;
  return cell;
}
