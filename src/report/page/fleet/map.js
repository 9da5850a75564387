// The fleet by rack. A cell is a GPU or, in a large fleet, a node.
import {readoutTooltip} from '../blocks/drawing.js';
import {LINE_MEANINGS, lineSwatch} from '../blocks/ledger.js';
import {el} from '../dom.js';
import {cellLink, linkTo} from '../links.js';
import {naturalOrder} from '../lists.js';
import {formatCount} from '../numbers.js';
import {gravestStanding} from './fleet.js';

/** @typedef {import('./fleet.js').FleetNode} FleetNode */

const MOST_NODES_WITH_GPUS = 128;

/**
 * @param {string} id
 * @param {string} name
 * @param {string} mostly
 * @param {import('./fleet.js').Mark[]} marks
 */
function mapCell(id, name, mostly, marks) {
  const problems = new Set(marks.filter((mark) => gravestStanding([mark])).map(({label}) => label));
  const readout = [name, mostly || 'state unknown', ...problems].join(' · ');
  return cellLink(id, `cell fill-${mostly || 'unobserved'} ${gravestStanding(marks)}`, readout);
}

/** @param {FleetNode} node */
function nodeWithGpus(node) {
  const cells = node.gpus.map((gpu, slot) => mapCell(gpu.id || node.id, `${node.name} ${gpu.name}`, gpu.mostly,
      node.marks.filter((mark) => mark.gpu === slot)));
  const name = linkTo(node.id, node.name);
  if (!gravestStanding(node.marks)) name.tabIndex = -1;
  const standing = gravestStanding(node.marks.filter((mark) => mark.gpu === null));
  return el('div', 'map-node', name, el('span', `flag ${standing}`), el('span', 'cells', ...cells));
}

/** @param {FleetNode} node It takes the colour that most of its GPUs have. */
function nodeAsCell(node) {
  const states = node.gpus.map(({mostly}) => mostly);
  const countOf = (/** @type {string} */ state) => states.filter((other) => other === state).length;
  const mostly = [...new Set(states)].sort((a, b) => countOf(b) - countOf(a))[0];
  return mapCell(node.id, node.name, mostly, node.marks);
}

/**
 * @param {string[]} lines
 * @param {boolean} withHints
 */
export function statesKey(lines, withHints = false) {
  /** @type {(standing: string, name?: string) => HTMLElement} */
  const flag = (standing, name = standing) => el('span', 'key', el('span', `flag ${standing}`), name);
  const states = Object.keys(LINE_MEANINGS).filter((line) => lines.includes(line));
  return el('div', 'legend', ...states.map((line) => el('span', 'key', lineSwatch(line), line)),
      flag('critical'), flag('warning'), withHints && flag('info', 'over, or needs no action'));
}

/** @param {import('./fleet.js').Fleet} fleet */
export function drawFleetMap({nodes}) {
  /** @type {Map<string, FleetNode[]>} */
  const racks = new Map();
  for (const node of [...nodes].sort((a, b) => naturalOrder.compare(a.name, b.name))) {
    const members = racks.get(node.rack) || [];
    members.push(node);
    racks.set(node.rack, members);
  }
  const showsGpus = nodes.length <= MOST_NODES_WITH_GPUS;
  const hasRacks = nodes.some(({rack}) => rack);
  const boxes = [...racks].sort(([a], [b]) => Number(!a) - Number(!b) || naturalOrder.compare(a, b))
      .map(([rack, members]) => el('div', rack ? 'rack' : 'rack wide', hasRacks && el('h4', '', rack || 'Rack unknown'),
          el('div', 'members', ...members.map(showsGpus ? nodeWithGpus : nodeAsCell))));
  const about = `${formatCount(nodes.length, 'node')}. Each square is a ${showsGpus ? 'GPU' : 'node'}, coloured by ` +
      'what it mostly did in the period, or by a loss that took a quarter of it.' +
      (hasRacks ? '' : ' An inventory with a rack column groups them by rack.');
  const figure = el('figure', `card fleet-map ${showsGpus ? '' : 'compact'}`, el('div', 'racks', ...boxes),
      statesKey(nodes.flatMap(({gpus}) => gpus.map(({mostly}) => mostly || 'unobserved'))), el('p', 'note', about));
  figure.append(readoutTooltip(figure));
  return figure;
}
