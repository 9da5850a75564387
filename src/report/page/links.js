// Links to sections, by the address's fragment, so that Back works and a link to one host can be passed on.
import {el} from './dom.js';

/** @type {Map<string, () => void>} */
const linkTargets = new Map();

/**
 * @param {string} id
 * @param {() => void} reveal
 */
export function addTarget(id, reveal) {
  linkTargets.set('#' + encodeURIComponent(id), reveal);
}

export function followFragment() {
  const reveal = linkTargets.get(location.hash);
  if (reveal) reveal();
}

/**
 * A link to the first kind of section that the page has under this name.
 * @param {string[]} kinds
 * @param {string} name
 */
export function linkToNamed(kinds, name) {
  const ids = kinds.map((kind) => `${kind}:${name}`);
  return linkTo(ids.find((id) => linkTargets.has('#' + encodeURIComponent(id))) || '', name);
}

/**
 * A link, or plain text where the page has no such section.
 * @param {string} id
 * @param {string} text
 */
export function linkTo(id, text) {
  const fragment = '#' + encodeURIComponent(id);
  if (!id || !linkTargets.has(fragment)) return el('span', '', text);
  const link = el('a', '', text);
  link.href = fragment;
  link.addEventListener('click', () => {
    if (location.hash === fragment) followFragment();
  });
  return link;
}
