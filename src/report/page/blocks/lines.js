// A zoomable line chart. dygraphs writes its labels, titles and legend as HTML, so it is given numbers only and the
// page draws those itself.
import {button, el} from '../dom.js';
import {formatBeside, formatDuration, formatNumber, formatTime} from '../numbers.js';
import {themeColour} from '../theme.js';
import {chartRows, extremesInView} from './line_data.js';

const LINE_COLOURS = 8;
const MARK_LETTERS = 60;
const LINE_DASHES = [null, [7, 3], [2, 2], [7, 2, 2, 2]];

/** @type {WeakMap<Scope, {axis: string, graph: Dygraph}[]>} */
const graphsInScope = new WeakMap();

/** @param {number} line */
const lineColourName = (line) => `--line-${line % LINE_COLOURS}`;

/** @param {LinesBlock} block */
function themedOptions(block) {
  return {
    colors: block.lines.map((_, line) => themeColour(lineColourName(line))),
    gridLineColor: themeColour('--grid'),
    axisLineColor: themeColour('--border'),
  };
}

/**
 * @param {LinesBlock} block
 * @param {boolean} isCounted Its x counts something, such as steps, so a fraction has no label.
 */
function fixedOptions(block, isCounted) {
  const labels = block.lines.map((_, line) => `line${line}`);
  const dashes = labels.map((label, line) => [label, {strokePattern: LINE_DASHES[Math.floor(line / LINE_COLOURS)]}]);
  /** @param {number} value */
  const axisLabelFormatter = (value) => formatNumber(value);
  /** @param {number} x */
  const labelOfX = (x) => isCounted && !Number.isInteger(x) ? '' : formatNumber(x);
  // Without its handlers for touch, a swipe over the chart moves the page.
  const {mousedown, dblclick, willDestroyContextMyself} = Dygraph.defaultInteractionModel;
  return {
    interactionModel: {mousedown, dblclick, willDestroyContextMyself},
    labels: ['x', ...labels],
    series: Object.fromEntries(dashes),
    legend: 'never',
    labelsUTC: true,
    customBars: true,
    connectSeparatedPoints: true,
    fillAlpha: block.lines.length > 4 ? 0.12 : 0.22,
    strokeWidth: 1.4,
    gridLineWidth: 0.7,
    axisLabelFontSize: 11,
    xRangePad: 4,
    yRangePad: 16,
    axes: {
      x: {drawGrid: false, pixelsPerLabel: 90, axisLabelWidth: 80, ...!block.time && {axisLabelFormatter: labelOfX}},
      y: {axisLabelWidth: 48, pixelsPerLabel: 36, axisLabelFormatter},
    },
  };
}

/**
 * @param {LinesBlock} block
 * @param {CanvasRenderingContext2D} context
 * @param {{x: number, y: number, w: number, h: number}} area
 * @param {Dygraph} graph
 */
function paintMarks(block, context, area, graph) {
  context.fillStyle = context.strokeStyle = themeColour('--muted');
  context.font = '11px system-ui, sans-serif';
  context.setLineDash([3, 3]);
  let labelledUpTo = -Infinity;
  for (const [x, text] of [...block.marks || []].sort((a, b) => Number(a[0]) - Number(b[0]))) {
    const left = x === null ? -1 : graph.toDomXCoord(block.time ? x * 1000 : x);
    if (left < area.x || left > area.x + area.w) continue;
    context.beginPath();
    context.moveTo(left, area.y);
    context.lineTo(left, area.y + area.h);
    context.stroke();
    const label = text.length > MARK_LETTERS ? `${text.slice(0, MARK_LETTERS)}…` : text;
    const width = context.measureText(label).width;
    const start = left + width + 4 > area.x + area.w ? left - width - 4 : left + 4;
    if (start < labelledUpTo) continue;  // zooming in makes room
    context.fillText(label, start, area.y + 10);
    labelledUpTo = start + width + 8;
  }
  context.setLineDash([]);
}

/**
 * Rings the extremes, which may be one sample in a faint band, and returns them in words.
 * @param {LinesBlock} block
 * @param {ReturnType<typeof extremesInView>} extremes
 * @param {CanvasRenderingContext2D} context
 * @param {Dygraph} graph
 */
function paintExtremes(block, extremes, context, graph) {
  if (!extremes) return '';
  if (extremes.lowest.y === extremes.highest.y) return `Steady at ${formatNumber(extremes.lowest.y)}`;
  return Object.entries(extremes).map(([word, {x, y, mean, line}]) => {
    context.strokeStyle = themeColour(lineColourName(line));
    context.lineWidth = 1.5;
    context.beginPath();
    context.arc(graph.toDomXCoord(x), graph.toDomYCoord(y), 3.5, 0, 2 * Math.PI);
    context.moveTo(graph.toDomXCoord(x), graph.toDomYCoord(y));
    context.lineTo(graph.toDomXCoord(x), graph.toDomYCoord(mean));
    context.stroke();
    return `${word} ${formatBeside(y, extremes.highest.y - extremes.lowest.y)}` +
        (block.lines.length > 1 ? ` (${block.lines[line].name})` : '');
  }).join(', ');
}

/**
 * @param {LinesBlock} block
 * @param {(line: number, visible: boolean) => void} onToggle
 */
function chartLegend(block, onToggle) {
  const values = block.lines.map(() => el('b'));
  const keys = block.lines.map(({name}, line) => {
    const swatch = el('i', line >= LINE_COLOURS ? 'dashed' : '');
    swatch.style.borderColor = `var(${lineColourName(line)})`;
    const key = button('key', el('span', '', swatch, name, values[line]), () => {
      const visible = key.getAttribute('aria-pressed') !== 'true';
      key.setAttribute('aria-pressed', `${visible}`);
      onToggle(line, visible);
    });
    key.setAttribute('aria-pressed', 'true');
    return key;
  });
  /** @param {import('./line_data.js').ChartRow['points']} points */
  const readOut = (points) => values.forEach((value, line) => {
    const point = points[line];
    const band = point && point[0] < point[2] ? ` (${formatNumber(point[0])}–${formatNumber(point[2])})` : '';
    value.textContent = point ? formatNumber(point[1]) + band : '';
  });
  return {element: el('div', 'legend', ...keys), readOut};
}

/** @param {LinesBlock} block */
function chartHelp(block) {
  const step = block.step && (block.time ? formatDuration(block.step) : formatBeside(block.step, block.step));
  const thinning = step ? `Thinned to the mean and range of each ${step}. ` : '';
  return el('span', '', thinning, el('span', 'screen', 'Drag to zoom.'));
}

/**
 * @param {Dygraph} leader
 * @param {Dygraph[]} graphs
 */
function followZoom(leader, graphs) {
  const dateWindow = leader.isZoomed('x') ? leader.xAxisRange() : null;
  for (const graph of graphs) {
    const same = dateWindow ? `${graph.xAxisRange()}` === `${dateWindow}` : !graph.isZoomed('x');
    if (!same) graph.updateOptions({dateWindow});
  }
}

/**
 * dygraphs measures its container, so this waits until the section is on the page.
 * @param {LinesBlock} block
 * @param {Scope} scope
 * @param {HTMLElement} plot
 * @param {() => Dygraph} create
 */
function mountGraph(block, scope, plot, create) {
  queueMicrotask(() => {
    if (scope.signal.aborted) return;
    const graph = create();
    graphsInScope.set(scope, [...graphsInScope.get(scope) || [], {axis: block.xTitle, graph}]);
    addEventListener('restyle', () => {
      if (!plot.offsetWidth) return;
      graph.resize();
      graph.updateOptions(themedOptions(block));
    }, {signal: scope.signal});
    scope.signal.addEventListener('abort', () => graph.destroy());
  });
}

/**
 * @param {LinesBlock} block
 * @param {Scope} scope
 */
export function drawLines(block, scope) {
  const rows = chartRows(block);
  const title = el('h4', '', block.title, el('span', 'unit', block.yTitle));
  if (!rows.length) return el('figure', 'card', el('figcaption', '', title), el('p', 'note', 'No data.'));

  /** @type {Dygraph} */
  let graph;
  const plot = el('div', 'plot');
  plot.style.height = '200px';  // otherwise dygraphs fixes the size of a chart that is first drawn out of sight
  const extremes = el('span', 'extremes');
  const place = el('span', 'place');
  const reset = button('reset', 'Reset zoom', () => graph.resetZoom());
  const legend = chartLegend(block, (line, visible) => graph.setVisibility(line, visible));
  let spanInView = 0;
  /** @param {number[]} places */
  const showPlace = (places) => {
    place.textContent = block.time ? `${places.map(formatTime).join(' to ')} UTC` :
      `${block.xTitle}: ${places.map((x) => formatBeside(x, spanInView)).join(' to ')}`;
  };
  /** @param {Dygraph} drawn */
  const showRange = (drawn) => {
    const [from, to] = drawn.xAxisRange();
    spanInView = to - from;
    showPlace([Math.max(from, rows[0].x), Math.min(to, rows[rows.length - 1].x)]);
    legend.readOut([]);
  };

  const data = rows.map(({x, points}) => [block.time ? new Date(x) : x, ...points]);
  mountGraph(block, scope, plot, () => graph = new Dygraph(plot, data, {
    ...fixedOptions(block, rows.every(({x}) => Number.isInteger(x))),
    ...themedOptions(block),
    /** @type {(context: CanvasRenderingContext2D, area: Parameters<paintMarks>[2], drawn: Dygraph) => void} */
    underlayCallback(context, area, drawn) {
      context.save();
      paintMarks(block, context, area, drawn);
      extremes.textContent = paintExtremes(block, extremesInView(rows, drawn), context, drawn);
      context.restore();
    },
    /** @param {Dygraph} drawn */
    drawCallback(drawn) {
      showRange(drawn);
      reset.hidden = !drawn.isZoomed();
      const peers = (graphsInScope.get(scope) || []).filter(({axis}) => axis === block.xTitle);
      followZoom(drawn, peers.map((peer) => peer.graph));
    },
    /** @type {(event: Event, x: number, points: unknown, row: number) => void} */
    highlightCallback(_event, x, _points, row) {
      showPlace([x]);
      legend.readOut(rows[row].points);
    },
    unhighlightCallback: () => showRange(graph),
  }));

  return el('figure', 'card chart', el('figcaption', '', title, extremes), el('div', 'frame', plot, reset),
      legend.element, el('div', 'ends', place, chartHelp(block)));
}
