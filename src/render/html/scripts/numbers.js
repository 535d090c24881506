// Writes numbers for people.
/* exported NO_VALUE, figure, percent, count, highest */

/** Stands for a figure that is undefined, or of a side that a tensor does not have. */
const NO_VALUE = "–";

/** The sizes that are written without an exponent, as in the text report. */
const PLAIN_SIZES = { from: 1e-3, below: 1e5 };
const SIGNIFICANT_DIGITS = 3;

function figure(value) {
  if (value === null || value === undefined) return NO_VALUE;
  const size = Math.abs(value);
  const isPlain = size === 0 || (size >= PLAIN_SIZES.from && size < PLAIN_SIZES.below);
  if (!isPlain) return value.toExponential(SIGNIFICANT_DIGITS - 1);
  // Going back through a number drops the trailing zeros, and the exponent of 1.23e+4.
  return String(Number(value.toPrecision(SIGNIFICANT_DIGITS)));
}

function percent(share) {
  if (share === null || share === undefined) return NO_VALUE;
  return `${figure(share * 100)}%`;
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
