// Reading and writing numbers.

const PACKED_DIGITS = 'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/';

/** @type {Map<number | null, Intl.NumberFormat>} By decimals. Making one is slow. */
const numberFormats = new Map();

/**
 * Undoes PackNumbers in html/page_data.h. Missing values are NaN.
 * @param {Packed} packed
 */
export function unpack(packed) {
  let at = 0;
  const readInteger = () => {
    let folded = 0;
    for (let scale = 1, digit = 32; digit >= 32; scale *= 32) {
      digit = PACKED_DIGITS.indexOf(packed[at++]);
      folded += (digit % 32) * scale;
    }
    return folded % 2 ? -(folded + 1) / 2 : folded / 2;
  };
  const exponent = readInteger();
  const unit = 10 ** Math.abs(exponent);
  const values = [];
  let level = 0;
  let difference = 0;
  while (at < packed.length) {
    let repeats = 1;
    if (packed[at] === '.') {
      at++;
      values.push(NaN);
      continue;
    }
    if (packed[at] === '*') {
      at++;
      repeats = readInteger();
    } else {
      difference = readInteger();
    }
    for (; repeats > 0; repeats--) {
      level += difference;
      values.push(exponent < 0 ? level / unit : level * unit);
    }
  }
  return values;
}

/**
 * @param {number} value
 * @param {number} [decimals] Left out: as many as the value needs, up to five significant digits.
 */
export function formatNumber(value, decimals) {
  if (Number.isNaN(value)) return '–';
  const fixed = decimals === undefined && Math.abs(value) < 1e4 ? null : decimals || 0;
  const format = numberFormats.get(fixed) || new Intl.NumberFormat('en-US',
      fixed === null ? {maximumSignificantDigits: 5} : {minimumFractionDigits: fixed, maximumFractionDigits: fixed});
  numberFormats.set(fixed, format);
  return format.format(value);
}

/**
 * "2026-03-01 12:00:00", in UTC.
 * @param {number} timeMs
 */
export function formatTime(timeMs) {
  const date = new Date(timeMs);
  return Number.isNaN(date.getTime()) ? '–' : date.toISOString().slice(0, 19).replace('T', ' ');
}

/**
 * "2026-03-01 12:00 to 14:30 UTC".
 * @param {number[]} seconds Its two ends.
 */
export function formatPeriod([from, until]) {
  const [first, last] = [from, until].map((end) => formatTime(end * 1000).slice(0, until - from < 600 ? 19 : 16));
  return `${first} to ${first.slice(0, 10) === last.slice(0, 10) ? last.slice(11) : last} UTC`;
}

/**
 * "1 GPU", "1,024 GPUs".
 * @param {number} count
 * @param {string} noun
 */
export function formatCount(count, noun) {
  return `${formatNumber(count)} ${noun}${count === 1 ? '' : 's'}`;
}

/**
 * With no more digits than matter beside `size`.
 * @param {number} value
 * @param {number} size
 */
export function formatBeside(value, size) {
  const decimals = size > 0 ? Math.min(12, Math.max(0, 2 - Math.floor(Math.log10(size)))) : 0;
  return formatNumber(Number(value.toFixed(decimals)) || 0);
}

/** @param {number} seconds */
export function formatDuration(seconds) {
  const [size, unit] = seconds >= 7200 ? [3600, 'h'] : seconds >= 120 ? [60, 'min'] : [1, 's'];
  return `${formatNumber(Number((seconds / size).toPrecision(2)))} ${unit}`;
}
