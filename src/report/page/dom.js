// Elements. Text only ever enters the page through here, as text nodes.

/** @typedef {Node | string | null | false} Child */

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
 * Whether `text` holds every word typed in `box`.
 * @param {HTMLInputElement} box
 * @param {string} text
 */
export function matches(box, text) {
  const lower = text.toLowerCase();
  return box.value.toLowerCase().split(/\s+/).every((word) => lower.includes(word));
}

/** @param {string[]} items */
export function bulletList(items) {
  return el('ul', '', ...items.map((item) => el('li', '', item)));
}

/** @param {string} command */
function commandLine(command) {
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
  });
  return el('div', 'command', code, copy);
}

/** @param {Step[]} steps */
export function drawSteps(steps) {
  const lines = steps.map((step) => step.command ? commandLine(step.command) : el('p', '', step.text || ''));
  return el('div', 'steps', ...lines);
}
