// The menu: a column beside the page, which folds into a bar on a narrow screen.
import {button, el} from './dom.js';
import {HOME, linkTo} from './links.js';
import {setUpTheme} from './theme.js';

/**
 * @param {string} command
 * @param {import('./sections.js').Part[]} parts
 * @param {HTMLElement | false} search
 */
export function drawMenu(command, parts, search) {
  const entries = parts.filter(({title}) => title).map(({id, title, element}) => ({element, link: linkTo(id, title)}));
  const isStory = (/** @type {{element: HTMLElement}} */ {element}) => element.matches('.view');
  const top = linkTo(HOME, 'Overview');
  const contents = el('nav', '', top, ...entries.filter((entry) => !isStory(entry)).map(({link}) => link),
      el('div', 'stories', ...entries.filter(isStory).map(({link}) => link)), setUpTheme());
  const unfold = (/** @type {boolean} */ isOpen) => toggle.setAttribute('aria-expanded', `${isOpen}`);
  const toggle = button('unfold', 'Menu', () => unfold(toggle.getAttribute('aria-expanded') !== 'true'));
  const markPlace = () => {
    const passed = entries.filter(({element}) =>
      element.offsetParent && element.getBoundingClientRect().top < innerHeight / 4);
    const current = passed.length ? passed[passed.length - 1].link : top;
    for (const link of contents.querySelectorAll('a')) link.setAttribute('aria-current', `${link === current}`);
  };
  addEventListener('scroll', markPlace, {passive: true});
  addEventListener('arrive', () => {
    unfold(false);
    requestAnimationFrame(markPlace);
  });
  const brand = linkTo(HOME, 'gputriage', el('span', '', command));
  brand.className = 'brand';
  brand.tabIndex = -1;
  return el('div', 'bar', brand, search, toggle, contents);
}
