// Scales with round ticks. `at` gives a value's place, from 0 to 100.
import {formatNumber, formatTime} from '../numbers.js';

/** @typedef {{at: (value: number) => number, ticks: {at: number, label: string}[]}} Axis */

const AXIS_TICKS = 6;
const TIME_STEPS_S = [1, 5, 15, 60, 300, 900, 3600, 10800, 21600, 43200, ...[1, 2, 7, 14].map((d) => d * 86400)];

/** @param {number[]} values The ends of the finite ones, with a little room around them. */
function paddedRange(values) {
  const finite = values.filter(Number.isFinite);
  if (!finite.length) return [0, 1];
  const low = finite.reduce((a, b) => Math.min(a, b));
  const high = finite.reduce((a, b) => Math.max(a, b));
  const room = (high - low) * 0.03 || Math.max(1, Math.abs(low) * 1e-6);
  return [low - room, high + room];
}

/** @param {number} least The first of 1, 2, 5, 10, ... at or above it. */
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find((factor) => factor * power >= least) || 10);
}

/**
 * @param {number[]} range
 * @param {(least: number) => number} stepFor
 * @param {(value: number, step: number) => string} label
 * @returns {Axis}
 */
function steppedAxis([low, high], stepFor, label) {
  const step = stepFor((high - low) / (AXIS_TICKS + 2));
  const at = (/** @type {number} */ value) => 100 * (value - low) / (high - low);
  const places = Array.from({length: AXIS_TICKS + 3}, (_, i) => (Math.ceil(low / step) + i) * step);
  const ticks = places.filter((value) => value <= high).map((value) => ({at: at(value), label: label(value, step)}));
  return {at, ticks};
}

/** @param {number[]} values */
export function linearAxis(values) {
  return steppedAxis(paddedRange(values), roundStep, (value, step) =>
    step < 1e-6 ? value.toExponential(1) : formatNumber(value, Math.max(0, -Math.floor(Math.log10(step)))));
}

/** @param {number[]} values Those that are not positive have no place. */
export function logAxis(values) {
  const exponents = values.map(Math.log10);
  const [low, high] = paddedRange(exponents);
  const wholeStep = (/** @type {number} */ least) => roundStep(Math.max(1, least));
  const powers = steppedAxis([low, high], wholeStep, (exponent) => formatNumber(10 ** exponent));
  const at = (/** @type {number} */ value) => powers.at(Math.log10(value));
  if (high - low > 3) return {at, ticks: powers.ticks};
  const between = [0, 1, 2, 3].flatMap((i) => [1, 2, 5].map((factor) => factor * 10 ** (Math.floor(low) + i)));
  const step = roundStep((10 ** high - 10 ** low) / AXIS_TICKS);
  const even = Array.from({length: AXIS_TICKS + 1}, (_, i) => (Math.ceil(10 ** low / step) + i) * step);
  const ticks = (high - low > 0.8 ? between : even).map((value) => ({at: at(value), label: formatNumber(value)}));
  return {at, ticks: ticks.filter((tick) => tick.at >= 0 && tick.at <= 100)};
}

/** @param {number[]} seconds Since 1970. */
export function timeAxis(seconds) {
  return timeAxisOver(paddedRange(seconds));
}

/**
 * Its ticks are the beginnings of months or years.
 * @param {number[]} range In seconds since 1970.
 * @returns {Axis}
 */
function calendarAxis([from, until]) {
  const at = (/** @type {number} */ seconds) => 100 * (seconds - from) / (until - from);
  const [first, last] = [from, until].map((seconds) => new Date(seconds * 1000))
      .map((date) => 12 * date.getUTCFullYear() + date.getUTCMonth());
  const least = (last - first) / (AXIS_TICKS + 2);
  const step = [1, 2, 3, 6].find((months) => months >= least) || 12 * roundStep(Math.max(1, least / 12));
  const ticks = Array.from({length: AXIS_TICKS + 3}, (_, i) => {
    const month = (Math.ceil(first / step) + i) * step;
    const timeMs = Date.UTC(Math.floor(month / 12), month % 12);
    return {at: at(timeMs / 1000), label: formatTime(timeMs).slice(0, step < 12 ? 7 : 4)};
  });
  return {at, ticks: ticks.filter((tick) => tick.at >= 0 && tick.at <= 100)};
}

/** @param {number[]} range In seconds since 1970. */
export function timeAxisOver(range) {
  const step = TIME_STEPS_S.find((seconds) => seconds >= (range[1] - range[0]) / (AXIS_TICKS + 2));
  if (!step) return calendarAxis(range);
  return steppedAxis(range, () => step, (value) => value % 86400 ?
    formatTime(value * 1000).slice(11, step < 60 ? 19 : 16) : new Date(value * 1000).toUTCString().slice(5, 11));
}

/**
 * @param {number[]} values
 * @param {string[]} names Of 0, 1, ...
 */
export function namedAxis(values, names) {
  const {at} = linearAxis([...values, -0.3, names.length - 0.7]);
  const every = Math.ceil(names.length / 16);
  return {at, ticks: names.map((label, i) => ({at: at(i), label})).filter((_, i) => i % every === 0)};
}
