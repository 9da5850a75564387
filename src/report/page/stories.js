// The screen of one node, GPU or job: its own words, findings and timeline, and only then its charts.
import {el} from './dom.js';
import {drawOwnFindings} from './findings.js';
import {drawJobTimeline, drawOwnTimeline, wholeRow} from './fleet/timeline.js';
import {linkTo} from './links.js';
import {drawBlocks} from './sections.js';

/** @typedef {import('./fleet/fleet.js').Fleet} Fleet */
/** @typedef {import('./fleet/fleet.js').Mark} Mark */

/**
 * A short story for each node, GPU and job of the timeline that has no section, so that all of them can be reached.
 * @param {Fleet} fleet
 * @param {Section[]} sections
 */
export function briefStories(fleet, sections) {
  const told = new Set(sections.map(({id}) => id));
  /** @type {Section[]} */
  const stories = [];
  /** @type {(id: string, title: string, group: string, marks: Mark[], text: string) => void} */
  const add = (id, title, group, marks, text) => {
    if (!id || told.has(id)) return;
    told.add(id);
    const findings = [...new Set(marks.flatMap(({finding}) => finding === null ? [] : [finding]))];
    const opening = {kind: 'paragraph', steps: [{text}]};
    stories.push({id, title, group, findings, leads: false, isStory: true, isBrief: true, blocks: [opening]});
  };
  for (const {id, name, gpus, marks} of fleet.nodes) {
    add(id, name, 'Nodes', marks, 'This page has no charts of this node. For those, diagnose its logs alone.');
    gpus.forEach((gpu, slot) => {
      const own = marks.filter((mark) => mark.gpu === slot && mark.finding !== null);
      add(gpu.id, `${name} ${gpu.name}`, 'GPUs', own,
          `${own.length ? '' : 'No finding here names this GPU. '}Its readings are among those of its node.`);
    });
  }
  for (const {id, about} of fleet.jobs) {
    add(`job:${id}`, `Job ${id}`, 'Jobs', [], `${about && `${about}. `}This page has only its timeline. ` +
        `For its story, run the same command with --job ${id}.`);
  }
  return stories;
}

/**
 * @param {Section} story
 * @param {Fleet} fleet
 * @param {Finding | undefined} firstFinding
 */
function placeOfStory({id}, fleet, firstFinding) {
  for (const node of fleet.nodes) {
    const slot = node.gpus.findIndex((gpu) => gpu.id === id);
    if (node.id === id) return wholeRow(node);
    if (slot >= 0) return {node, slots: node.gpus[slot].lane ? [slot] : []};
  }
  // A GPU that only a kernel log names has no line of its own.
  const node = id.startsWith('gpu:') && firstFinding && fleet.nodes.find(({name}) => name === firstFinding.hosts[0]);
  return node ? wholeRow(node) : null;
}

/**
 * @param {Section} story
 * @param {Finding[]} findings
 * @param {Fleet} fleet
 * @param {AbortSignal} signal
 */
export function drawStory(story, findings, fleet, signal) {
  const row = placeOfStory(story, fleet, findings[story.findings[0]]);
  const job = story.id.startsWith('job:') && story.id.slice('job:'.length);
  const timeline = job ? drawJobTimeline(fleet, job) : row && drawOwnTimeline(fleet, row);
  const own = job && story.isBrief ?
    [...findings.keys()].filter((i) => findings[i].jobs.includes(job)) : story.findings;
  const opening = story.blocks.findIndex(({kind}) => !['paragraph', 'ledger'].includes(kind));
  const charts = opening < 0 ? [] : story.blocks.slice(opening);
  const nodeLink = row && row.node.id !== story.id && el('p', '', 'It is in ', linkTo(row.node.id, row.node.name), '.');
  const [words, ...rest] = drawBlocks(opening < 0 ? story.blocks : story.blocks.slice(0, opening), signal).children;
  return el('div', 'blocks story', el('div', 'opening', words, nodeLink), ...rest,
      own.length > 0 && drawOwnFindings(findings, own), timeline, drawBlocks(charts, signal));
}
