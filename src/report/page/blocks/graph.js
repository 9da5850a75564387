// A directed graph. A heavier edge is a thicker arrow.
import {el} from '../dom.js';
import {chartCard, shortened, svg} from './drawing.js';
import {connectedParts, layOutGraph} from './graph_layout.js';

/** @typedef {import('./graph_layout.js').GraphEdge} GraphEdge */
/** @typedef {import('./graph_layout.js').GraphBox} GraphBox */

const LAYER_HEIGHT = 50;
const NODE_HALF_HEIGHT = 15;
const ARROW_LENGTH = 9;
const LOOP_WIDTH = 44;
const LINE_INSET = 28;  // from a box's left side to the lines that pass through it
const GRAPH_LETTERS = 44;

/** @param {string} text Its width in the graph's font. */
function graphTextWidth(text) {
  const context = /** @type {CanvasRenderingContext2D} */ (el('canvas').getContext('2d'));
  context.font = `12.5px ${getComputedStyle(document.body).fontFamily}`;
  return context.measureText(shortened(text, GRAPH_LETTERS)).width;
}

/** @type {(x: number, y: number, text: string) => SVGElement} */
const graphText = (x, y, text) => svg('text', {x, y}, shortened(text, GRAPH_LETTERS));
const graphNodeWidth = (/** @type {string} */ name) => Math.max(2 * LINE_INSET, graphTextWidth(name) + 20);

/**
 * @param {GraphEdge} edge
 * @param {string} line
 * @param {string} headPlace A transform for a head that points to the right.
 * @param {SVGElement} label
 */
function graphArrow(edge, line, headPlace, label) {
  const readout = `${edge.from} → ${edge.to}${edge.label && ': '}${edge.label}`;
  return svg('g', {'class': edge.dashed ? 'edge dashed' : 'edge', 'data-readout': readout},
      svg('path', {'class': 'shaft', 'd': line, 'stroke-width': 1.2 + 3.8 * edge.weight}),
      svg('path', {class: 'head', d: `M0-6L${ARROW_LENGTH} 0L0 6Z`, transform: headPlace}), label);
}

/**
 * @param {{edge: GraphEdge, path: GraphBox[]}} route
 * @param {(node: GraphBox, next: GraphBox) => number} portX
 */
function routedArrow({edge, path}, portX) {
  const last = path.length - 1;
  const direction = Math.sign(path[last].layer - path[0].layer);
  const xs = [portX(path[0], path[1]), ...path.slice(1, -1).map(({x}) => x + LINE_INSET),
    portX(path[last], path[last - 1])];
  let y = path[0].layer * LAYER_HEIGHT + direction * NODE_HALF_HEIGHT;
  let line = `M${xs[0]} ${y}`;
  for (let i = 1; i <= last; i++) {
    const straight = i === last ? NODE_HALF_HEIGHT + ARROW_LENGTH : path[i].layer % 2 ? 6 : NODE_HALF_HEIGHT;
    const entry = path[i].layer * LAYER_HEIGHT - direction * straight;
    line += `C${xs[i - 1]} ${(y + entry) / 2} ${xs[i]} ${(y + entry) / 2} ${xs[i]} ${entry}`;
    y = i === last ? entry : entry + 2 * direction * straight;
    line += `V${y}`;
  }
  const label = graphText(xs[1] + 9, path[1].layer * LAYER_HEIGHT, edge.label);
  return graphArrow(edge, line, `translate(${xs[last]} ${y}) rotate(${90 * direction})`, label);
}

/** @param {GraphEdge[]} edges Connected. */
function drawGraphPart(edges) {
  const loopsOf = (/** @type {string} */ name) => edges.filter(({from, to}) => from === name && to === name);
  const loopWidth = (/** @type {GraphEdge} */ {label}) => LOOP_WIDTH + graphTextWidth(label);
  const {nodes, routes, boxes} = layOutGraph(edges,
      (name) => loopsOf(name).reduce((sum, loop) => sum + loopWidth(loop), graphNodeWidth(name)),
      (label) => LINE_INSET + graphTextWidth(label));
  const drawnWidths = new Map([...nodes].map(([name, box]) => [box, graphNodeWidth(name)]));
  /** @type {(node: GraphBox, next: GraphBox) => number} Each edge has its own place on the node's side. */
  const portX = (node, next) => {
    const side = node.neighbours.filter(({layer}) => layer === next.layer).sort((a, b) => a.x - b.x);
    const room = Number(drawnWidths.get(node)) - LINE_INSET - 10;
    return node.x + LINE_INSET + room * side.indexOf(next) / Math.max(1, side.length - 1);
  };
  const width = Math.max(...boxes.map((box) => box.x + box.width)) + 40;
  const height = Math.max(...boxes.map(({layer}) => layer)) * LAYER_HEIGHT + 44;
  const drawing = svg('svg', {width, height, viewBox: `-2 -22 ${width} ${height}`},
      ...routes.map((route) => routedArrow(route, portX)));
  for (const [name, box] of nodes) {
    const y = box.layer * LAYER_HEIGHT;
    const outline = {x: box.x, y: y - NODE_HALF_HEIGHT, width: graphNodeWidth(name), height: 2 * NODE_HALF_HEIGHT};
    drawing.append(svg('g', {'class': 'node', 'data-readout': name}, svg('rect', {...outline, rx: 6}),
        graphText(box.x + 10, y, name)));
    const right = box.x + outline.width;
    let labelX = right + LOOP_WIDTH - 4;
    for (const loop of loopsOf(name)) {
      const line = `M${right} ${y - 9}c42 -9 42 21 ${ARROW_LENGTH} 17`;
      const headPlace = `translate(${right + ARROW_LENGTH} ${y + 8}) rotate(180)`;
      drawing.append(graphArrow(loop, line, headPlace, graphText(labelX, y, loop.label)));
      labelX += loopWidth(loop);
    }
  }
  return el('div', 'scroller', drawing);
}

/** @param {GraphBlock} block */
export function drawGraph(block) {
  const edges = block.edges.map(([from, to, label, weight, dashed]) => ({from, to, label, weight, dashed}));
  const parts = el('div', 'graph-parts', ...connectedParts(edges).map(drawGraphPart));
  return chartCard('graph', block.title, '', edges.length > 0 && [parts, el('p', 'note', block.legend)]);
}
