// The heatmap of step by layer.
/* global data, el, controls, percent, colourScale, heatmap, legend, stepTitles */
/* exported layerHeatmap */

/** `baseline` names the drifts to draw: "fromPrevious" or "fromFirst". */
function layerHeatmap(baseline) {
  const readout = el("p", { class: "faint", role: "status" }, "Choose a cell for its figure.");
  const rows = data.layers.map((layer) => layerRow(layer.name, layer[baseline], readout));
  const cells = rows.flatMap((row) => row.cells);
  const scale = colourScale(cells.map((cell) => cell.value));
  const states = cells.map((cell) => cell.state);
  return [
    controls(legend(scale, percent, states)),
    heatmap({ corner: "step", columns: stepTitles(), rows, scale }),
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
  return step.touchesBreak ? "nonfinite" : "no figure";
}
