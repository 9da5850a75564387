// Each GPU's states, jobs and faults along one axis of time.
import {timeAxisOver} from '../blocks/axis.js';
import {readoutTooltip, tickLabels} from '../blocks/drawing.js';
import {button, el, matcher, searchBox} from '../dom.js';
import {pagedList} from '../lists.js';
import {formatDuration, formatPeriod} from '../numbers.js';
import {drawLanes, marksOfRow} from './lanes.js';
import {statesKey} from './map.js';

/**
 * @typedef {import('./fleet.js').Fleet} Fleet
 * @typedef {import('./lanes.js').TimelineRow} TimelineRow
 * @typedef {[name: string, range: Period]} RangeChoice
 */

const FIRST_TIMELINE_ROWS = 8;
const MOST_ROWS_WITH_GPU_NAMES = 4;

/**
 * @param {Period} range
 * @returns {Period}
 */
function withRoom([from, until]) {
  return [from - 0.03 * (until - from), until + 0.03 * (until - from)];
}

/**
 * @param {Fleet} fleet
 * @returns {RangeChoice[]}
 */
function fleetRanges({period, whole}) {
  /** @type {RangeChoice[]} */
  const choices = period && period[1] > period[0] ? [['The period', period]] : [];
  const length = period ? period[1] - period[0] : 0;
  return whole && whole[1] - whole[0] > 1.2 * length ? [...choices, ['All records', whole]] : choices;
}

/**
 * @param {Fleet} fleet
 * @param {TimelineRow[]} rows
 * @param {RangeChoice[]} choices The first is shown first.
 */
function timelineCard(fleet, rows, choices) {
  let range = choices[0][1];
  const body = el('div');
  const axis = el('div', 'node-lanes axis');
  const place = el('span', 'unit');
  const list = pagedList(body, (/** @type {TimelineRow} */ row) => drawLanes(fleet, row, range), FIRST_TIMELINE_ROWS);
  const refresh = () => {
    const matches = matcher(filter.value);
    list.show(rows, ({node}) => matches(`${node.name} ${node.rack}`));
    axis.replaceChildren(el('div', 'node-name'), el('div', 'gpu-names'), tickLabels(timeAxisOver(range)));
    place.textContent = formatPeriod(range);
    buttons.forEach((choice, i) => choice.setAttribute('aria-pressed', `${choices[i][1] === range}`));
  };
  const filter = searchBox('Filter by node or rack', refresh);
  const buttons = choices.map(([name, chosen]) => button('', name, () => {
    range = chosen;
    refresh();
  }));
  list.keep(() => ({choice: choices.findIndex(([, other]) => other === range), query: filter.value}),
      ({choice, query}) => {
        range = choices[choice][1];
        filter.value = query;
        refresh();
      });
  refresh();
  const lines = fleet.linesOf(rows.flatMap(({node, slots}) => slots.map((slot) => node.gpus[slot])));
  const tools = el('div', 'tools', rows.length > FIRST_TIMELINE_ROWS && filter,
      choices.length > 1 && el('span', 'choices', ...buttons));
  const about = el('p', 'note', 'Each line is a GPU and each frame a job. ',
      fleet.step > 0 && `A state that lasted under ${formatDuration(fleet.step)} may not show. `,
      lines.includes('slowed') && 'A slowed GPU lost only a share of that time. ',
      lines.includes('unobserved') && fleet.jobs.length > 0 &&
          'Where nothing observed a shared node, which of its GPUs a job held may be a guess.');
  const figure = el('figure', `card states-timeline ${rows.length <= MOST_ROWS_WITH_GPU_NAMES ? 'named' : ''}`,
      el('figcaption', '', el('h4', '', 'States, jobs and faults', place), tools), axis, body, list.footer,
      statesKey(lines, true), about);
  figure.append(readoutTooltip(figure));
  return figure;
}

/**
 * @param {import('./fleet.js').FleetNode} node
 * @returns {TimelineRow}
 */
export function wholeRow(node) {
  return {node, slots: [...node.gpus.keys()].filter((slot) => node.gpus[slot].lane)};
}

/** @param {Fleet} fleet */
export function hasTimeline(fleet) {
  return fleetRanges(fleet).length > 0 && fleet.nodes.some(({gpus}) => gpus.some(({lane}) => lane));
}

/** @param {Fleet} fleet */
export function drawFleetTimeline(fleet) {
  return timelineCard(fleet, fleet.nodes.map(wholeRow).filter(({slots}) => slots.length), fleetRanges(fleet));
}

/**
 * Of one node or GPU. It reaches back to the first fault, which may be older than the period.
 * @param {Fleet} fleet
 * @param {TimelineRow} row
 */
export function drawOwnTimeline(fleet, row) {
  const choices = fleetRanges(fleet);
  if (!row.slots.length || !choices.length) return null;
  const seen = row.slots.flatMap((slot) => fleet.phasesOf(row.node.gpus[slot]))
      .filter(({line}) => line !== 'unobserved');
  /** @type {Period} */
  const observed = [Math.min(...seen.map((phase) => phase.from)), Math.max(...seen.map((phase) => phase.until))];
  const [start, end] = choices[0][1];
  if (seen.length && observed[1] - observed[0] < (end - start) / 2) choices.unshift(['While observed', observed]);
  const [from, until] = choices[0][1];
  const times = marksOfRow(row).filter(({standing}) => standing !== 'info').map(({time}) => Number(time));
  const [first, last] = [Math.min(from, ...times), Math.max(until, ...times)];
  if (first < Math.floor(from) || last > until) choices.unshift(['Since the first event', withRoom([first, last])]);
  return timelineCard(fleet, [row], choices);
}

/**
 * Of the GPUs that a job held, and of those that failed on its nodes, while it ran.
 * @param {Fleet} fleet
 * @param {string} id
 */
export function drawJobTimeline(fleet, id) {
  /** @type {Period} */
  const ran = [Infinity, -Infinity];
  /** @param {import('./fleet.js').Gpu} gpu */
  const wasHeld = (gpu) => {
    const own = fleet.phasesOf(gpu).filter(({job}) => job && job.id === id);
    for (const {from, until} of own) [ran[0], ran[1]] = [Math.min(ran[0], from), Math.max(ran[1], until)];
    return own.length > 0;
  };
  const places = fleet.nodes.map((node) => ({node, held: node.gpus.map(wasHeld)}))
      .filter(({held}) => held.includes(true));
  if (ran[1] <= ran[0]) return null;
  const [start, end] = withRoom(ran);
  const rows = places.map(({node, held}) => {
    const failed = node.marks.filter(({time}) => time !== null && start <= time && time <= end).map(({gpu}) => gpu);
    return {node, slots: wholeRow(node).slots.filter((slot) => held[slot] || failed.includes(slot))};
  });
  return timelineCard(fleet, rows, [['While it ran', [start, end]], ...fleetRanges(fleet)]);
}
