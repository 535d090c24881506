// The heatmaps of drift by layer and by expert, coloured by the chosen figure.
/* global isEstimated, data, el, setChildren, remark, controls, dropdown, figure, percent, count */
/* global colourScale, heatmap, legend, tensors, chooseTensor */
/* exported layersSection */

const estimatedPercent = (share) => `≈${percent(share)}`;

/** What a cell can be coloured by. `key` is the figure's field in a `Cell` of grid.rs. */
const MEASURES = [
  isEstimated
    ? { title: "relative L2, estimated", key: "relL2", format: estimatedPercent }
    : { title: "relative L2", key: "relL2", format: percent },
  { title: "max |Δ|", key: "maxAbs", format: figure },
  { title: "share of values changed", key: "share", format: percent },
];

/** How a grid names its corner and its cells. */
const BY_MODULE = {
  corner: ({ stem, columns }) => (columns[0] === "" ? "outside layers" : `${stem}N`),
  rowTitle: (_, row) => row.title,
  cellName: ({ stem }, row, column) => `${stem}${column} ${row.title}`,
};
const BY_EXPERT = {
  corner: () => "expert",
  rowTitle: ({ stem }, row) => `${stem}${row.title}`,
  cellName: ({ stem }, row, column) => `${stem}${row.title} expert ${column}`,
};

function layersSection() {
  const container = el("div");
  const draw = (measure) => setChildren(container, heatmaps(measure));
  draw(MEASURES[0]);
  return [el("h2", {}, "Drift by layer"), controls(dropdown("Figure", MEASURES, draw)), container];
}

function heatmaps(measure) {
  const { grids, leftOut } = data.heatmap;
  const parts = gridsWithLegend(grids, BY_MODULE, measure);
  if (leftOut > 0) {
    parts.push(remark(`${count(leftOut)} less notable tensors have no room in the heatmap.`));
  }
  if (data.experts.length > 0) {
    parts.push(el("h2", {}, "Drift by expert"));
    parts.push(...gridsWithLegend(data.experts, BY_EXPERT, measure));
  }
  return parts;
}

/** All the grids share one scale. */
function gridsWithLegend(grids, naming, measure) {
  const shown = grids.map((grid) => shownGrid(grid, naming, measure));
  const rows = shown.flatMap((grid) => grid.rows);
  const cells = rows.flatMap((row) => row.cells).filter((cell) => cell !== null);
  const changed = cells.filter((cell) => cell.state === "changed");
  const scale = colourScale(changed.map((cell) => cell.value));
  const states = cells.map((cell) => cell.state);
  const tables = shown.map((grid) => heatmap({ ...grid, scale }));
  return [controls(legend(scale, measure.format, states)), ...tables];
}

function shownGrid(grid, naming, measure) {
  const rows = grid.rows.map((row) => ({
    name: naming.rowTitle(grid, row),
    cells: row.cells.map((cell, column) =>
      shownCell(cell, naming.cellName(grid, row, grid.columns[column]), measure),
    ),
  }));
  return { corner: naming.corner(grid), columns: grid.columns, rows };
}

function shownCell(cell, name, measure) {
  if (cell === null) return null;
  const { state, value, position } = cellReading(cell, measure);
  let label = `${name}: ${state === "changed" ? measure.format(value) : state}`;
  if (cell.tensors > 1) label += ` (worst of ${cell.tensors})`;
  const onclick = (event) => chooseTensor(tensors[position], event.target, event);
  return { state, value, label, onclick };
}

/** A coloured cell leads to the tensor that gave it its colour, and any other to its worst. */
function cellReading(cell, measure) {
  if (cell.state !== "changed") return { state: cell.state, position: cell.worst };
  const peak = cell[measure.key];
  // A logarithmic scale has no colour for a figure that is 0 or undefined.
  if (!(peak?.value > 0)) return { state: "no figure", position: cell.worst };
  return { state: "changed", value: peak.value, position: peak.at };
}
