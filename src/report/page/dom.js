// Elements. Text only ever enters the page through here, as text nodes.

/** @typedef {Node | string | null | false} Child */

const COPIED_FOR_MS = 1500;

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...Child} children Empty ones are skipped.
 */
export function el(tag, className = '', ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  for (const child of children) {
    if (child) element.append(child);
  }
  return element;
}

/**
 * @param {string} className
 * @param {Child} label
 * @param {() => void} onClick
 */
export function button(className, label, onClick) {
  const element = el('button', className, label);
  element.type = 'button';
  element.addEventListener('click', onClick);
  return element;
}

/**
 * @param {string} label
 * @param {() => void} onInput
 */
export function searchBox(label, onInput) {
  const input = el('input', 'search');
  input.type = 'search';
  input.placeholder = label;
  input.setAttribute('aria-label', label);
  input.addEventListener('input', onInput);
  return input;
}

/**
 * Tests whether a text holds every word of `query`, each in a part of its own. A number alone must be a whole number
 * of the text, so that "GPU 3" is not found in "node03 GPU 5".
 * @param {string} query
 * @param {boolean} exact No word may stop inside a number, so that "node1" is not found in "node10".
 * @returns {(text: string) => boolean}
 */
export function matcher(query, exact = false) {
  const patterns = query.trim().split(/\s+/).filter(Boolean).map((word) => {
    const isNumber = /^\d+$/.test(word);
    const end = /\d$/.test(word) && (exact || isNumber) ? '(?!\\d)' : '';
    return new RegExp(`(${isNumber ? '^|\\D' : ''})${word.replace(/[^\w]/g, '\\$&')}${end}`, 'i');
  });
  return (text) => patterns.every((pattern) => {
    const isFound = pattern.test(text);
    if (isFound) text = text.replace(pattern, '$1\n');
    return isFound;
  });
}

/** @param {string[]} items */
export function bulletList(items) {
  return el('ul', '', ...items.map((item) => el('li', '', item)));
}

/** @param {string} command */
export function commandLine(command) {
  let resetting = 0;
  const code = el('code', '', command);
  const copy = button('quiet', 'Copy', async () => {
    const selection = getSelection();
    if (selection) selection.selectAllChildren(code);
    try {
      await navigator.clipboard.writeText(command);
      copy.textContent = 'Copied';
    } catch (error) {
      copy.textContent = 'Selected';  // pages served without TLS have no clipboard
    }
    clearTimeout(resetting);
    resetting = setTimeout(() => copy.textContent = 'Copy', COPIED_FOR_MS);
  });
  return el('div', 'command', code, copy);
}

/** @param {Step[]} steps */
export function drawSteps(steps) {
  const lines = steps.map((step) => step.command ? commandLine(step.command) : el('p', '', step.text || ''));
  return el('div', 'steps', ...lines);
}
