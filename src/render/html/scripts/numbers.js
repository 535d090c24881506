// Writes numbers for people, as render/model/numbers.rs does for the text report.
/* exported NO_VALUE, figure, percent, count, highest */

/** Stands for a figure that is undefined, or of a side that a tensor does not have. */
const NO_VALUE = "–";

/** The sizes that are written without an exponent. */
const PLAIN_SIZES = { from: 1e-3, below: 1e5 };
/** Three significant digits are one before the point and this many after it. */
const DECIMALS = 2;
/** 0.9996 rounds up to 1.00, so it must count as having the size of 1. */
const ROUNDING_MARGIN = 1.0005;

function figure(value) {
  if (value === null || value === undefined) return NO_VALUE;
  if (value === 0) return "0";
  if (!isPlainSize(value)) return scientific(value, DECIMALS);
  const exponent = Math.floor(Math.log10(Math.abs(value) * ROUNDING_MARGIN));
  return value.toFixed(Math.max(DECIMALS - exponent, 0));
}

function percent(share) {
  if (share === null || share === undefined) return NO_VALUE;
  const value = share * 100;
  return value === 0 || isPlainSize(value) ? `${figure(value)}%` : `${scientific(value, 0)}%`;
}

function isPlainSize(value) {
  const size = Math.abs(value);
  return size >= PLAIN_SIZES.from && size < PLAIN_SIZES.below;
}

/** With two digits in the exponent, so that they line up. */
function scientific(value, decimals) {
  return value.toExponential(decimals).replace(/(?<=e[+-])(?=\d$)/, "0");
}

function count(number) {
  return number.toLocaleString("en");
}

/** The highest of `values`, leaving out those that are null or undefined; null if that is all. */
function highest(values) {
  const numbers = values.filter((value) => typeof value === "number");
  if (numbers.length === 0) return null;
  // There can be more values than `Math.max` takes as arguments.
  return numbers.reduce((a, b) => Math.max(a, b));
}
