// The colours that stand for an amount.
/* global highest */
/* exported RAMP_GRADIENT, rampColour, colourScale */

/** Samples of viridis, which rises evenly in lightness and so reads with any colour vision. */
const RAMP = [
  [68, 1, 84],
  [59, 82, 139],
  [33, 145, 140],
  [94, 201, 98],
  [253, 231, 37],
];

const RAMP_GRADIENT = `linear-gradient(90deg, ${RAMP.map(cssColour)})`;

/** A scale spans three decades at most. Lower values get its lowest colour. */
const MAX_SCALE_RATIO = 1000;

function cssColour(channels) {
  return `rgb(${channels})`;
}

/** The colour at `share` of the way along the ramp. */
function rampColour(share) {
  const segments = RAMP.length - 1;
  const position = Math.min(Math.max(share, 0), 1) * segments;
  const segment = Math.min(Math.floor(position), segments - 1);
  const start = RAMP[segment];
  const end = RAMP[segment + 1];
  const blend = (channel) => start[channel] + (end[channel] - start[channel]) * (position - segment);
  return cssColour(start.map((_, channel) => Math.round(blend(channel))));
}

/** A logarithmic scale over the positive values. Its `high` is 0 if there are none. */
function colourScale(values) {
  const positive = values.filter((value) => value > 0);
  const high = highest(positive) ?? 0;
  const lowest = positive.reduce((a, b) => Math.min(a, b), high);
  const low = Math.max(lowest, high / MAX_SCALE_RATIO);

  function colourOf(value) {
    if (low === high) return rampColour(1);
    return rampColour(Math.log(value / low) / Math.log(high / low));
  }
  return { low, high, colourOf };
}
