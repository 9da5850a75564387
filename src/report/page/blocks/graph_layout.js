// Sugiyama's layered layout, top to bottom. An edge has a box in every layer that it crosses, and its label stands in
// one of them, so no line runs through a node and no labels overlap.

/** @typedef {{from: string, to: string, label: string, weight: number, dashed: boolean}} GraphEdge */
/** @typedef {{layer: number, width: number, x: number, neighbours: GraphBox[]}} GraphBox `x` is its left. */

const GRAPH_GAP = 18;
const GRAPH_SWEEPS = 8;

/**
 * Splits edges into groups that share no node, in the order of their first edges.
 * @param {GraphEdge[]} edges
 */
export function connectedParts(edges) {
  const parts = [];
  for (let rest = edges; rest.length;) {
    const names = new Set([rest[0].from]);
    for (const name of names) {
      for (const {from, to} of rest) if (from === name || to === name) names.add(from).add(to);
    }
    parts.push(rest.filter(({from}) => names.has(from)));
    rest = rest.filter(({from}) => !names.has(from));
  }
  return parts;
}

/**
 * Nodes take the even layers. Of a cycle's edges, the one listed last points upwards.
 * @param {GraphEdge[]} edges
 */
function nodeLayers(edges) {
  /** @type {GraphEdge[]} */
  const downwards = [];
  for (const edge of edges) {
    const reached = new Set([edge.to]);
    for (const name of reached) downwards.filter(({from}) => from === name).forEach(({to}) => reached.add(to));
    if (!reached.has(edge.from)) downwards.push(edge);
  }
  /** @type {Map<string, number>} */
  const layers = new Map(edges.flatMap(({from, to}) => [[from, 0], [to, 0]]));
  for (let pass = 0; pass < layers.size; pass++) {
    for (const {from, to} of downwards) layers.set(to, Math.max(Number(layers.get(to)), Number(layers.get(from)) + 2));
  }
  return layers;
}

/** @param {GraphBox[]} boxes Moves each layer's boxes towards their neighbours, keeping them apart. */
function spreadBoxes(boxes) {
  const depth = Math.max(...boxes.map(({layer}) => layer)) + 1;
  for (let turn = 0; turn < GRAPH_SWEEPS * depth; turn++) {
    const goingDown = Math.floor(turn / depth) % 2 === 0;
    const layer = goingDown ? turn % depth : depth - 1 - turn % depth;
    const wishes = boxes.filter((box) => box.layer === layer).map((box) => {
      const placed = box.neighbours.filter((other) => (other.layer < layer) === goingDown);
      return {box, x: placed.length ? placed.reduce((sum, {x}) => sum + x, 0) / placed.length : box.x};
    }).sort((a, b) => a.x - b.x);
    let free = -Infinity;
    for (const {box, x} of wishes) {
      box.x = Math.max(x, free);
      free = box.x + box.width + GRAPH_GAP;
    }
    const pushed = wishes.reduce((sum, {box, x}) => sum + box.x - x, 0) / wishes.length;
    for (const {box} of wishes) box.x -= pushed;
  }
  const left = Math.min(...boxes.map(({x}) => x));
  for (const box of boxes) box.x -= left;
}

/**
 * @param {GraphEdge[]} edges Connected.
 * @param {(name: string) => number} nodeWidth
 * @param {(label: string) => number} labelWidth With the line beside it.
 */
export function layOutGraph(edges, nodeWidth, labelWidth) {
  /** @type {GraphBox[]} */
  const boxes = [];
  /** @type {(layer: number, width: number) => GraphBox} */
  const addBox = (layer, width) => boxes[boxes.push({layer, width, x: 0, neighbours: []}) - 1];
  const nodes = new Map([...nodeLayers(edges)].map(([name, layer]) => [name, addBox(layer, nodeWidth(name))]));
  const routes = edges.filter(({from, to}) => from !== to).map((edge) => {
    const [first, last] = [edge.from, edge.to].map((name) => /** @type {GraphBox} */ (nodes.get(name)));
    const direction = Math.sign(last.layer - first.layer);
    const between = Array.from({length: Math.abs(last.layer - first.layer) - 1}, (_, i) =>
      addBox(first.layer + direction * (i + 1), labelWidth(i === 0 ? edge.label : '')));
    const path = [first, ...between, last];
    path.slice(1).forEach((box, i) => {
      box.neighbours.push(path[i]);
      path[i].neighbours.push(box);
    });
    return {edge, path};
  });
  spreadBoxes(boxes);
  return {nodes, routes, boxes};
}
