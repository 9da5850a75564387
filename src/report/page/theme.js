// Light, dark and print. Whatever paints on a canvas listens for "restyle".
import {button} from './dom.js';
import {fitListsToPaper} from './lists.js';

/** @param {string} name A custom property of base.css. */
export function themeColour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(name).trim();
}

/** Applies the system's theme, and returns the button that switches it. */
export function setUpTheme() {
  const system = matchMedia('(prefers-color-scheme: dark)');
  let dark = system.matches;
  let printing = false;
  const apply = () => {
    document.documentElement.dataset.theme = dark && !printing ? 'dark' : 'light';
    document.documentElement.classList.toggle('printing', printing);
    toggle.textContent = dark ? 'Light theme' : 'Dark theme';
    dispatchEvent(new Event('restyle'));
  };
  const toggle = button('theme quiet', '', () => {
    dark = !dark;
    apply();
  });
  system.addEventListener('change', () => {
    if (!printing) dark = system.matches;
    apply();
  });
  for (const type of ['beforeprint', 'afterprint']) {
    addEventListener(type, () => {
      printing = type === 'beforeprint';
      apply();
      fitListsToPaper(printing);
    });
  }
  apply();
  return toggle;
}
