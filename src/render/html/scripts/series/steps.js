// What the pictures call each step.
/* global data */
/* exported stepTitles */

/** "500" for "checkpoint-500", if those numbers tell the steps apart, and else the whole labels. */
function stepTitles() {
  const labels = data.steps.map(({ label }) => label);
  const numbers = labels.map((label) => label.match(/\d+/g)?.at(-1));
  const areDistinct = !numbers.includes(undefined) && new Set(numbers).size === numbers.length;
  return areDistinct ? numbers : labels;
}
