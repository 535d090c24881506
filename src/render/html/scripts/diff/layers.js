// The "Drift by layer" section: the grids from heatmap.rs, coloured by the chosen figure.
/* global isEstimated, data, el, setChildren, remark, controls, dropdown, figure, percent, count */
/* global colourScale, heatmap, legend, tensors, chooseTensor */
/* exported layersSection */

/** What a cell can be coloured by. `key` is the figure's field in a cell. */
const MEASURES = [
  { title: isEstimated ? "relative L2, estimated" : "relative L2", key: "relL2", format: percent },
  { title: "max |Δ|", key: "maxAbs", format: figure },
  { title: "share of values changed", key: "share", format: percent },
];

function layersSection() {
  const { grids, leftOut } = data.heatmap;
  const container = el("div");
  const draw = (measure) => setChildren(container, gridsWithLegend(grids, measure));
  draw(MEASURES[0]);

  const section = [
    el("h2", {}, "Drift by layer"),
    controls(dropdown("Figure", MEASURES, draw)),
    container,
  ];
  if (leftOut > 0) {
    section.push(remark(`${count(leftOut)} more tensors have no room in the heatmap.`));
  }
  return section;
}

/** All the grids share one scale. */
function gridsWithLegend(grids, measure) {
  const rows = grids.flatMap((grid) => grid.rows);
  const cells = rows.flatMap((row) => row.cells).filter((cell) => cell !== null);
  const changed = cells.filter((cell) => cell.state === "changed");
  const scale = colourScale(changed.map((cell) => cell[measure.key]));
  const states = cells.map((cell) => shownState(cell, measure));
  const heatmaps = grids.map((grid) => gridHeatmap(grid, measure, scale));
  return [controls(legend(scale, measure.format, states)), ...heatmaps];
}

function gridHeatmap(grid, measure, scale) {
  const isOutsideLayers = grid.layers[0] === "";
  const corner = isOutsideLayers ? "outside layers" : `${grid.stem}N`;
  const rows = grid.rows.map((row) => shownRow(grid, row, measure));
  return heatmap({ corner, columns: grid.layers, rows, scale });
}

function shownRow({ stem, layers }, row, measure) {
  const cells = row.cells.map((cell, column) => {
    const name = `${stem}${layers[column]} ${row.module}`;
    return shownCell(cell, name, measure);
  });
  return { name: row.module, cells };
}

function shownCell(cell, name, measure) {
  if (cell === null) return null;
  const value = cell[measure.key];
  const reading = cell.state === "changed" ? measure.format(value) : cell.state;
  let label = `${name}: ${reading}`;
  if (cell.tensors > 1) label += ` (worst of ${cell.tensors})`;
  const onclick = (event) => chooseTensor(tensors[cell.worst], event.target);
  return { state: shownState(cell, measure), value, label, onclick };
}

/** A logarithmic scale has no colour for a figure that is 0 or undefined. */
function shownState(cell, measure) {
  const hasColour = cell[measure.key] > 0;
  return cell.state === "changed" && !hasColour ? "no figure" : cell.state;
}
