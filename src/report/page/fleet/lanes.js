// One node in the timeline: a lane for each GPU, with its jobs framed and its faults marked.
import {svg} from '../blocks/drawing.js';
import {el} from '../dom.js';
import {cellLink, linkTo} from '../links.js';
import {formatCount, formatPeriod, formatTime} from '../numbers.js';

/**
 * @typedef {import('./fleet.js').Phase} Phase
 * @typedef {{node: import('./fleet.js').FleetNode, slots: number[]}} TimelineRow The GPUs to show of one node.
 * @typedef {(time: number) => number} Scale In percent.
 */

const NARROWEST_FRAME_PERCENT = 1.5;
const NARROWEST_LABEL_PERCENT = 7;

/**
 * @param {Phase[][]} lanes
 * @param {Scale} at
 */
function stateBands(lanes, at) {
  /** @type {Map<string, string>} */
  const outlines = new Map();
  lanes.forEach((phases, lane) => {
    for (const {from, until, line} of phases) {
      outlines.set(line, `${outlines.get(line) || ''}M${at(from)} ${lane + 0.06}H${at(until)}v.88H${at(from)}z`);
    }
  });
  return svg('svg', {viewBox: `0 0 100 ${lanes.length || 1}`, preserveAspectRatio: 'none'},
      ...[...outlines].map(([line, d]) => svg('path', {d, 'fill': `var(--fill-${line})`, 'data-line': line})));
}

/**
 * One frame for the neighbouring lanes that a job held for the same time.
 * @param {Phase[][]} lanes
 * @param {Scale} at
 */
function jobFrames(lanes, at) {
  /** @type {{job: import('./fleet.js').FleetJob, from: number, until: number, first: number, last: number}[]} */
  const frames = [];
  lanes.forEach((phases, lane) => phases.forEach(({job, from}, i) => {
    if (!job || (i > 0 && phases[i - 1].job === job)) return;
    let end = i;
    while (end + 1 < phases.length && phases[end + 1].job === job) end++;
    const {until} = phases[end];
    if (at(until) - at(from) < NARROWEST_FRAME_PERCENT) return;
    const above = frames.find((frame) =>
      frame.last === lane - 1 && frame.job === job && frame.from === from && frame.until === until);
    if (above) above.last = lane;
    else frames.push({job, from, until, first: lane, last: lane});
  }));
  return frames.map(({job, from, until, first, last}) => {
    const width = at(until) - at(from);
    const frame = el('div', 'held');
    if (width >= NARROWEST_LABEL_PERCENT) {
      frame.append(cellLink(`job:${job.id}`, '', `Job ${job.id} · ${job.about}`));
      frame.children[0].append(job.id);
    }
    Object.assign(frame.style, {
      left: `${at(from)}%`, width: `${width}%`,
      top: `${100 * first / lanes.length}%`, height: `${100 * (last + 1 - first) / lanes.length}%`,
    });
    return frame;
  });
}

/**
 * @param {TimelineRow} row
 * @param {import('./fleet.js').Mark} mark
 * @param {Scale} at
 */
function faultMark({node, slots}, {time, gpu, standing, label, finding}, at) {
  const place = gpu === null ? node.name : `${node.name} ${node.gpus[gpu].name}`;
  const element = cellLink(finding === null ? '' : `finding:${finding + 1}`, `flag mark ${standing}`,
      `${formatTime(Number(time) * 1000)} UTC · ${place} · ${label}`);
  element.style.left = `${at(Number(time))}%`;
  element.style.top = gpu === null ? '50%' : `${100 * (slots.indexOf(gpu) + 0.5) / slots.length}%`;
  return element;
}

/** @param {TimelineRow} row Its marks that have a time. */
export function marksOfRow({node, slots}) {
  return node.marks.filter(({time, gpu}) => time !== null && (gpu === null || slots.includes(gpu)));
}

/**
 * @param {import('./fleet.js').Fleet} fleet
 * @param {TimelineRow} row
 * @param {Period} range
 */
export function drawLanes(fleet, row, [start, end]) {
  const {node, slots} = row;
  const at = (/** @type {number} */ time) => Math.min(100, Math.max(0, 100 * (time - start) / (end - start)));
  const lanes = slots.map((slot) =>
    fleet.phasesOf(node.gpus[slot]).filter(({from, until}) => until > start && from < end));
  const marks = marksOfRow(row);
  const inRange = marks.filter(({time}) => Number(time) >= Math.floor(start) && Number(time) <= end);
  const track = el('div', 'states', stateBands(lanes, at), ...jobFrames(lanes, at),
      ...inRange.reverse().map((mark) => faultMark(row, mark, at)));
  track.style.setProperty('--lanes', `${Math.max(1, slots.length)}`);
  track.addEventListener('mousemove', ({clientX, clientY}) => {
    const box = track.getBoundingClientRect();
    const lane = Math.floor(lanes.length * (clientY - box.top) / box.height);
    const time = start + (end - start) * (clientX - box.left) / box.width;
    const phase = (lanes[lane] || []).find(({from, until}) => from <= time && time < until);
    track.dataset.readout = !phase ? '' : [`${node.name} ${node.gpus[slots[lane]].name}`, phase.line,
      phase.job && `job ${phase.job.id}`, formatPeriod([phase.from, phase.until])].filter(Boolean).join(' · ');
  });
  const earlier = marks.filter(({time, standing}) => standing !== 'info' && Number(time) < Math.floor(start)).length;
  const names = slots.map((slot) => linkTo(node.gpus[slot].id, node.gpus[slot].name));
  const note = earlier > 0 && el('span', 'note', formatCount(earlier, 'earlier event'));
  return el('div', 'node-lanes', el('div', 'node-name', linkTo(node.id, node.name), note),
      el('div', 'gpu-names', ...names), track);
}
