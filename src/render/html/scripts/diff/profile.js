// Draws a tensor's `Profile`: how large its differences are, and where they lie.
/* global svg, figure, count, rampColour */
/* exported histogram, differenceMap */

// Lengths are in the units of each picture's viewBox.
const PICTURE_WIDTH = 320;
const HISTOGRAM = { height: 98, maxBar: 80, barGap: 1, baseline: 82, tickEnd: 86, labels: 96 };
const MAP = { height: 176, stripHeight: 32, cellGap: 0.5 };

/** The colour of `.cell.nonfinite` in page.css. */
const NONFINITE_COLOUR = "#c4122f";

/** A bar for each octave: the falls to the left of the middle, and the rises to the right. */
function histogram(profile) {
  const bins = [...octaves(profile, "fell").reverse(), ...octaves(profile, "rose")];
  const fullest = Math.max(...bins.map((bin) => bin.values), 1);
  const width = PICTURE_WIDTH / bins.length;
  const bars = bins.map((bin, index) => histogramBar(bin, index * width, width, fullest));
  const viewBox = `0 0 ${PICTURE_WIDTH} ${HISTOGRAM.height}`;
  const attributes = { viewBox, role: "img", "aria-label": "Histogram of the differences" };
  return svg("svg", attributes, bars, histogramAxes(profile));
}

/** The bins of the values that "fell" or "rose", from the smallest amount up. */
function octaves(profile, direction) {
  return profile[direction].map((values, octave) => {
    // The first bin has all the smaller differences too.
    const from = octave === 0 ? "0" : octaveStart(profile, octave);
    const to = octaveStart(profile, octave + 1);
    return { values, title: `${count(values)} ${direction} by ${from} to ${to}` };
  });
}

function octaveStart(profile, octave) {
  return figure(2 ** (profile.exponent + octave));
}

function histogramBar({ values, title }, x, width, fullest) {
  // A bin with anything in it stays visible.
  const height = values === 0 ? 0 : Math.max(1, (HISTOGRAM.maxBar * values) / fullest);
  const box = { x, y: HISTOGRAM.baseline - height, width: width - HISTOGRAM.barGap, height };
  return svg("rect", { class: "bar", ...box }, svg("title", {}, title));
}

function histogramAxes(profile) {
  const middle = PICTURE_WIDTH / 2;
  // The line is one unit thick, and lies just under the bars.
  const horizontal = `M0 ${HISTOGRAM.baseline + 0.5}H${PICTURE_WIDTH}`;
  const vertical = `M${middle} 0V${HISTOGRAM.tickEnd}`;
  const label = (x, anchor, text) =>
    svg("text", { x, y: HISTOGRAM.labels, "text-anchor": anchor }, text);
  return [
    svg("path", { class: "axis", d: horizontal + vertical }),
    label(0, null, `fell by ${octaveStart(profile, profile.fell.length)}`),
    label(middle, "middle", `under ${octaveStart(profile, 1)}`),
    label(PICTURE_WIDTH, "end", `rose by ${octaveStart(profile, profile.rose.length)}`),
  ];
}

/** The tensor as a matrix of cells, each coloured by its largest difference. */
function differenceMap(profile) {
  const layout = mapLayout(profile);
  const width = PICTURE_WIDTH / layout.across;
  const height = layout.height / (profile.cells.length / layout.across);
  const cells = [...profile.cells].map((code, index) => {
    const row = Math.floor(index / layout.across);
    const column = index % layout.across;
    const { fill, meaning } = decodeCell(code);
    const corner = { x: column * width, y: row * height };
    const size = { width: width - MAP.cellGap, height: height - MAP.cellGap };
    const title = svg("title", {}, `${layout.describe(row, column)}: ${meaning}`);
    return svg("rect", { ...corner, ...size, fill }, title);
  });
  const viewBox = `0 0 ${PICTURE_WIDTH} ${layout.height}`;
  return svg("svg", { viewBox, role: "img", "aria-label": "Map of the differences" }, cells);
}

/** How many cells lie across the map, how high it is, and which elements a cell covers. */
function mapLayout({ extent, cells }) {
  const [rows, columns, cellRows, cellColumns] = extent;
  // With one column, the cells are runs of the flattened tensor, and are drawn as a strip.
  if (columns === 1) {
    return {
      across: cells.length,
      height: MAP.stripHeight,
      describe: (_, column) => `elements ${cellRange(column, cellRows, rows)}`,
    };
  }
  return {
    across: Math.ceil(columns / cellColumns),
    height: MAP.height,
    describe: (row, column) =>
      `rows ${cellRange(row, cellRows, rows)}, columns ${cellRange(column, cellColumns, columns)}`,
  };
}

/** "30–31": what cell `index` covers of an axis. The last cell may be short. */
function cellRange(index, cellLength, axisLength) {
  const first = index * cellLength;
  const last = Math.min(first + cellLength, axisLength) - 1;
  return `${first}–${last}`;
}

/** "A" to "Z" stand for a cell's largest difference, as a share of the tensor's. */
function decodeCell(code) {
  if (code === ".") return { fill: "var(--rule)", meaning: "unchanged" };
  if (code === "!") return { fill: NONFINITE_COLOUR, meaning: "NaN or infinity" };
  const level = (letter) => letter.charCodeAt(0) - "A".charCodeAt(0);
  return { fill: rampColour(level(code) / level("Z")), meaning: "changed" };
}
