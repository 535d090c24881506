// The heatmap of step by layer.
/* global data, el, controls, percent, colourScale, heatmap, legend */
/* exported layerHeatmap */

/** Up to this many steps, each column is wide and has a title of its own. */
const MAX_ROOMY_STEPS = 20;
/** How much of the end of a label without a number fits over a wide column. */
const MAX_TITLE_CHARS = 8;
/** Of narrow columns, one in this many is numbered. */
const NUMBERED_COLUMN_STRIDE = 5;

/** `baseline` names the drifts to draw: "fromPrevious" or "fromFirst". */
function layerHeatmap(baseline) {
  const readout = el("p", { class: "faint", role: "status" }, "Choose a cell for its figure.");
  const rows = data.layers.map((layer) => layerRow(layer.name, layer[baseline], readout));
  const cells = rows.flatMap((row) => row.cells);
  const scale = colourScale(cells.map((cell) => cell.value));
  const states = cells.map((cell) => cell.state);
  const roomy = data.steps.length <= MAX_ROOMY_STEPS;
  const columns = data.steps.map(roomy ? roomyColumnTitle : narrowColumnTitle);
  return [
    controls(legend(scale, percent, states)),
    heatmap({ corner: "step", columns, rows, scale, roomy }),
    readout,
  ];
}

/** A click on a cell puts its label in `readout`. */
function layerRow(name, drifts, readout) {
  const cells = drifts.map((drift, index) => {
    const step = data.steps[index];
    const state = driftState(drift, step);
    const reading = drift === null ? state : percent(drift);
    const label = `${name} at ${step.label}: ${reading}`;
    return { state, value: drift, label, onclick: () => readout.replaceChildren(label) };
  });
  return { name, cells };
}

function driftState(drift, step) {
  if (drift > 0) return "changed";
  if (drift === 0) return "unchanged";
  return step.nonfinite > 0 ? "nonfinite" : "no figure";
}

/** "500" for "checkpoint-500". */
function roomyColumnTitle({ label }) {
  const lastNumber = label.match(/\d+/g)?.at(-1);
  return lastNumber ?? label.slice(-MAX_TITLE_CHARS);
}

function narrowColumnTitle(_, index) {
  return index % NUMBERED_COLUMN_STRIDE === 0 ? String(index + 1) : "";
}
