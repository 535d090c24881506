// The chart of each family's drift by step, and its key.
/* global data, el, svg, remark, percent, highest, stepTitles */
/* exported familyChart */

// Lengths are in the units of the chart's viewBox, which are pixels as the page is first drawn.
const MAX_CHART_WIDTH = 900;
/** What the page's margins take of the window's width. */
const PAGE_MARGINS = 32;
const CHART = { width: Math.min(window.innerWidth - PAGE_MARGINS, MAX_CHART_WIDTH), height: 296 };
const PLOT = { left: 56, right: CHART.width - 40, top: 16, bottom: 270 };
/** From the plot's left edge to the first step. */
const FIRST_STEP_INSET = 30;
/** Where a label's anchor lies from the end of its grid line, or from its step on the axis. */
const DRIFT_LABEL_OFFSET = { x: -6, y: 4 };
const STEP_LABEL_OFFSET = 18;
const BREAK_LABEL_Y = 11;
/** A small ring around the pen, for a point that has no neighbour to join. */
const DOT = "m-2 0a2 2 0 1 0 4 0a2 2 0 1 0 -4 0";

/** As shares of the highest drift. */
const GRID_LINES = [0, 0.25, 0.5, 0.75, 1];
/** About the widest that a label's characters are, on average. */
const LABEL_CHAR_WIDTH = 7;

// Okabe and Ito's colours, which stay apart with any colour vision. Dashes tell their repeats apart.
const LINE_COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"];
const LINE_DASHES = ["none", "6 3", "2 3", "8 3 2 3"];

/** `baseline` names the drifts to draw: "fromPrevious" or "fromFirst". */
function familyChart(baseline) {
  const topOf = (families) => highest(families.flatMap((family) => family[baseline]));
  const scaled = data.families.filter(({ isBackground }) => !isBackground);
  // Where nothing moved, the axis runs to 100%.
  const top = topOf(scaled) || topOf(data.families) || 1;
  const lines = [];
  const keys = [];
  for (const [index, family] of data.families.entries()) {
    const stroke = lineStroke(index);
    const line = chartLine(family.name, linePath(family[baseline], top), stroke);
    lines.push(line);
    keys.push(lineKey(family.name, line, stroke));
  }
  const attributes = {
    class: "chart",
    viewBox: `0 0 ${CHART.width} ${CHART.height}`,
    role: "img",
    "aria-label": "Drift of each family by step",
  };
  const chart = svg("svg", attributes, driftAxis(top), stepLabels(), breakMarks(), lines);
  const parts = [chart, el("div", { class: "legend" }, keys)];
  if (topOf(data.families) > top) {
    parts.push(remark("Families that start near zero grow by more than the chart shows, and are left out there."));
  }
  return parts;
}

function stepX(index) {
  const last = data.steps.length - 1;
  if (last === 0) return (PLOT.left + PLOT.right) / 2;
  const start = PLOT.left + FIRST_STEP_INSET;
  return start + ((PLOT.right - start) * index) / last;
}

/** `top` is the drift at the top of the plot. */
function driftY(drift, top) {
  return PLOT.bottom - ((PLOT.bottom - PLOT.top) * drift) / top;
}

function driftAxis(top) {
  return GRID_LINES.flatMap((share) => {
    const drift = share * top;
    const y = driftY(drift, top);
    const anchor = { x: PLOT.left + DRIFT_LABEL_OFFSET.x, y: y + DRIFT_LABEL_OFFSET.y };
    return [
      svg("path", { class: "axis", d: `M${PLOT.left} ${y}H${PLOT.right}` }),
      svg("text", { ...anchor, "text-anchor": "end" }, percent(drift)),
    ];
  });
}

/** As many as fit without touching. */
function stepLabels() {
  const titles = stepTitles();
  const width = highest(titles.map((title) => title.length + 1)) * LABEL_CHAR_WIDTH;
  const stride = Math.ceil((titles.length * width) / (PLOT.right - PLOT.left));
  const labels = [];
  for (let index = 0; index < titles.length; index += stride) {
    // A long label moves inwards, so that the chart's edge does not cut it.
    const x = Math.min(Math.max(stepX(index), width / 2), CHART.width - width / 2);
    const anchor = { x, y: PLOT.bottom + STEP_LABEL_OFFSET };
    labels.push(svg("text", { ...anchor, "text-anchor": "middle" }, titles[index]));
  }
  return labels;
}

/** A line at each step where the run got NaN or infinity. */
function breakMarks() {
  const marks = [];
  for (const [index, step] of data.steps.entries()) {
    if (!step.isBroken || data.steps[index - 1]?.isBroken) continue;
    const x = stepX(index);
    marks.push(
      svg("path", { class: "break", d: `M${x} ${PLOT.top}V${PLOT.bottom}` }),
      svg("text", { class: "break", x, y: BREAK_LABEL_Y, "text-anchor": "middle" }, "NaN/inf"),
    );
  }
  return marks;
}

function lineStroke(index) {
  const repeat = Math.floor(index / LINE_COLOURS.length);
  return {
    stroke: LINE_COLOURS[index % LINE_COLOURS.length],
    "stroke-dasharray": LINE_DASHES[repeat % LINE_DASHES.length],
  };
}

/** The line breaks where the drift is undefined, or above the plot. */
function linePath(drifts, top) {
  const isDrawn = (drift) => typeof drift === "number" && drift <= top;
  let path = "";
  for (const [index, drift] of drifts.entries()) {
    if (!isDrawn(drift)) continue;
    const continues = isDrawn(drifts[index - 1]);
    path += `${continues ? "L" : "M"}${stepX(index)} ${driftY(drift, top)}`;
    if (!continues && !isDrawn(drifts[index + 1])) path += DOT;
  }
  return path;
}

function chartLine(name, path, stroke) {
  const attributes = { class: "curve", d: path, "stroke-linecap": "round", ...stroke };
  return svg("path", attributes, svg("title", {}, name));
}

/** A sample of a line, and its name as a button that picks the line out. */
function lineKey(name, line, stroke) {
  const sample = svg(
    "svg",
    { viewBox: "0 0 24 8", style: "width: 24px" },
    svg("path", { d: "M0 4H24", "stroke-width": 3, ...stroke }),
  );
  const onclick = (event) => {
    const isPicked = line.classList.toggle("picked");
    event.currentTarget.setAttribute("aria-pressed", isPicked);
  };
  const button = el("button", { class: "plain name", "aria-pressed": false, onclick }, name);
  return el("span", {}, sample, button);
}
