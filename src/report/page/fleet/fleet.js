// The fleet's nodes and GPUs, read from the page's data. A GPU's phases are unpacked only when it is drawn.
import {unpack} from '../numbers.js';

/**
 * @typedef {{time: number | null, gpu: number | null, standing: string, label: string, finding: number | null}} Mark
 * @typedef {{name: string, id: string, mostly: string, lane: PackedLane | null}} Gpu One without a name has no id.
 * @typedef {{name: string, id: string, rack: string, gpus: Gpu[], marks: Mark[]}} FleetNode
 * @typedef {{id: string, about: string}} FleetJob
 * @typedef {{from: number, until: number, line: string, job: FleetJob | undefined}} Phase
 * @typedef {ReturnType<typeof readFleet>} Fleet
 */

/**
 * @param {FleetData} data
 * @param {Period | null} period
 */
export function readFleet(data, period) {
  /** @type {FleetJob[]} */
  const jobs = data.courses.flatMap(([, added]) => added.map(([id, about]) => ({id, about})));
  /** @type {FleetNode[]} */
  const nodes = data.nodes.map(({name, rack, gpus, mostly, marks}, place) => {
    const [lanes] = data.courses[place] || [[]];
    /** @type {PackedLane | null} */
    let lane = null;
    return {
      name,
      rack,
      id: `host:${name}`,
      marks: marks.map(([time, gpu, standing, label, finding]) => ({time, gpu, standing, label, finding})),
      gpus: gpus.map((given, slot) => {
        lane = lanes[slot] || lane;
        const label = given === 0 ? `GPU ${slot}` : given;
        return {
          name: label || 'unlogged GPU',
          id: label ? `gpu:${name} ${label}` : '',
          mostly: data.lines[Number(mostly[slot])] || '',
          lane: lane && lane[1] ? lane : null,
        };
      }),
    };
  });
  /**
   * @param {Gpu} gpu
   * @returns {Phase[]}
   */
  function phasesOf({lane}) {
    if (!lane) return [];
    const [edges, holders] = [unpack(lane[0]), unpack(lane[2])];
    return [...lane[1]].map((digit, i) =>
      ({from: edges[i], until: edges[i + 1], line: data.lines[Number(digit)], job: jobs[holders[i]]}));
  }
  /** @param {Gpu[]} gpus The lines that any of them was ever on. */
  const linesOf = (gpus) =>
    data.lines.filter((_, digit) => gpus.some(({lane}) => lane && lane[1].includes(`${digit}`)));
  return {period, whole: data.whole, step: data.step, isMapped: data.isMapped, nodes, jobs, phasesOf, linesOf};
}

/** @param {Mark[]} marks "critical", "warning" or nothing. */
export function gravestStanding(marks) {
  return ['critical', 'warning'].find((standing) => marks.some((mark) => mark.standing === standing)) || '';
}
