// Events along one axis: a row for each place, a colour and shape for each kind.
import {linkTo} from '../links.js';
import {formatNumber, formatTime} from '../numbers.js';
import {linearAxis, timeAxis} from './axis.js';
import {chartCard, marker, rowChart, seriesKey} from './drawing.js';

/** @typedef {{kind: string, label: string, x: number}} TimelineEvent */

const TIMELINE_SLOTS_PER_PERCENT = 2;
const TIMELINE_READOUT_LINES = 6;

/**
 * Events that would hide each other share a readout, and those of one kind also a marker.
 * @param {TimelineEvent[]} events Most important first.
 * @param {import('./axis.js').Axis} axis
 * @param {string[]} kinds
 * @param {(event: TimelineEvent) => string} describe
 */
function timelineMarks(events, axis, kinds, describe) {
  /** @type {Map<number, TimelineEvent[]>} */
  const slots = new Map();
  for (const event of events) {
    const slot = Math.round(axis.at(event.x) * TIMELINE_SLOTS_PER_PERCENT);
    const sharing = slots.get(slot) || [];
    sharing.push(event);
    slots.set(slot, sharing);
  }
  return [...slots.values()].flatMap((sharing) => {
    const lines = sharing.slice(0, TIMELINE_READOUT_LINES).sort((a, b) => a.x - b.x).map(describe);
    if (sharing.length > lines.length) lines.push(`and ${formatNumber(sharing.length - lines.length)} more`);
    const present = [...new Set(sharing.map((event) => event.kind))];
    return present.map((kind, i) => {
      const y = present.length > 1 ? 25 + 50 * i / (present.length - 1) : 50;
      return marker(kinds.indexOf(kind), axis.at(sharing[0].x), y, lines.join('\n'));
    });
  }).reverse();
}

/** @param {TimelineBlock} block */
export function drawTimeline(block) {
  /** @type {Map<string, {name: string, events: TimelineEvent[]}>} */
  const rows = new Map();
  for (const [name, kind, label, x] of block.events) {
    if (x === null) continue;
    const row = rows.get(name) || {name, events: []};
    row.events.push({kind, label, x});
    rows.set(name, row);
  }
  const kinds = [...new Set(block.events.map((event) => event[1]))];
  const places = [...rows.values()].flatMap(({events}) => events.map(({x}) => x));
  const axis = block.time ? timeAxis(places) : linearAxis(places);
  const describe = (/** @type {TimelineEvent} */ {kind, label, x}) =>
    [block.time ? `${formatTime(x * 1000)} UTC` : formatNumber(x), kind, label].filter(Boolean).join(' · ');
  const chart = rowChart([...rows.values()], axis, ({name, events}) => ({
    name: linkTo('host:' + name, name),
    marks: timelineMarks(events, axis, kinds, describe),
    text: `${formatNumber(events.length)} ${events.length === 1 ? 'event' : 'events'}`,
  }));
  const about = block.xTitle || (block.time ? 'UTC' : '');
  return chartCard('timeline', block.title, about, rows.size > 0 && [chart, seriesKey(kinds)]);
}
