// The chart of each family's drift by step, and its key.
/* global data, el, svg, scrollable, percent, highest */
/* exported familyChart */

// Lengths are in the units of the chart's viewBox.
const CHART = { width: 900, height: 296 };
const PLOT = { left: 56, right: 840, top: 10, bottom: 270 };
/** From the plot's left edge to the first step. */
const FIRST_STEP_INSET = 30;
/** Where a label's anchor lies from the end of its grid line, or from its step on the axis. */
const DRIFT_LABEL_OFFSET = { x: -6, y: 4 };
const STEP_LABEL_OFFSET = 18;

/** As shares of the highest drift. */
const GRID_LINES = [0, 0.25, 0.5, 0.75, 1];
const MAX_STEP_LABELS = 7;

// Okabe and Ito's colours, which stay apart with any colour vision. Dashes tell their repeats apart.
const LINE_COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"];
const LINE_DASHES = ["none", "6 3", "2 3", "8 3 2 3"];

/** `baseline` names the drifts to draw: "fromPrevious" or "fromFirst". */
function familyChart(baseline) {
  // Where nothing moved, the axis runs to 100%.
  const top = highest(data.families.flatMap((family) => family[baseline])) || 1;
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
  const chart = svg("svg", attributes, driftAxis(top), stepLabels(), lines);
  return [scrollable(chart), el("div", { class: "legend" }, keys)];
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

function stepLabels() {
  const stride = Math.ceil(data.steps.length / MAX_STEP_LABELS);
  const labels = [];
  for (let index = 0; index < data.steps.length; index += stride) {
    const anchor = { x: stepX(index), y: PLOT.bottom + STEP_LABEL_OFFSET };
    labels.push(svg("text", { ...anchor, "text-anchor": "middle" }, data.steps[index].label));
  }
  return labels;
}

function lineStroke(index) {
  const repeat = Math.floor(index / LINE_COLOURS.length);
  return {
    stroke: LINE_COLOURS[index % LINE_COLOURS.length],
    "stroke-dasharray": LINE_DASHES[repeat % LINE_DASHES.length],
  };
}

/** The line breaks where the drift is undefined. */
function linePath(drifts, top) {
  let path = "";
  for (const [index, drift] of drifts.entries()) {
    if (drift === null) continue;
    const continues = index > 0 && drifts[index - 1] !== null;
    const command = continues ? "L" : "M";
    // The tiny stroke to the right makes a point that stands alone show as a dot.
    path += `${command}${stepX(index)} ${driftY(drift, top)}h0.1`;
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
