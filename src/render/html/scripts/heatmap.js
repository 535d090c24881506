// A grid of coloured cells that the keyboard can move through, and its legend.
/* global el, highest, RAMP_GRADIENT */
/* exported heatmap, legend */

/** States that are not an amount have a sign, so that none depends on colour. */
const MARKS = {
  unchanged: { sign: "·", style: "unchanged" },
  added: { sign: "+", style: "marked" },
  removed: { sign: "−", style: "marked" },
  reshaped: { sign: "±", style: "marked" },
  "not compared": { sign: "?", style: "marked" },
  "no figure": { sign: "~", style: "marked" },
  nonfinite: { sign: "!", style: "nonfinite", meaning: "NaN or infinity" },
};

const ARROW_KEYS = {
  ArrowLeft: { rows: 0, columns: -1 },
  ArrowRight: { rows: 0, columns: 1 },
  ArrowUp: { rows: -1, columns: 0 },
  ArrowDown: { rows: 1, columns: 0 },
};

/** Where the columns are squeezed, at most this many keep their titles. */
const MAX_SQUEEZED_TITLES = 8;
/** More columns than this are squeezed on any screen, and fewer only on a phone or on paper. */
const MAX_ROOMY_COLUMNS = 40;
/** A row's name wraps past this length. */
const MAX_NAME_CHARS = 34;
/** A longer title does not fit over a cell, and is set on its side. */
const MAX_UPRIGHT_TITLE_CHARS = 2;

/**
 * A row is {name, cells}, and a cell is null or {state, value, label, onclick}.
 * `corner` is the title over the rows' names.
 */
function heatmap({ corner, columns, rows, scale }) {
  const stride = Math.ceil(columns.length / MAX_SQUEEZED_TITLES);
  const titles = columns.map((title, column) =>
    el("th", { scope: "col", class: column % stride === 0 ? null : "minor" }, el("span", {}, title)),
  );
  const hasLongTitles = columns.some((title) => title.length > MAX_UPRIGHT_TITLE_CHARS);
  const classes = ["heat"];
  if (hasLongTitles) classes.push("sideways");
  if (columns.length > MAX_ROOMY_COLUMNS) classes.push("crowded");
  const longestName = highest([corner, ...rows.map(({ name }) => name)].map((name) => name.length));
  const style = `--name-width: ${Math.min(longestName, MAX_NAME_CHARS)}ch`;
  const table = el(
    "table",
    { class: classes.join(" "), style, onkeydown: moveFocus },
    el("thead", {}, el("tr", {}, el("th", {}, corner), titles)),
    el("tbody", {}, rows.map((row) => heatmapRow(row, scale))),
  );
  // The whole grid is one stop for the Tab key. Arrow keys move within it.
  table.querySelector("button")?.setAttribute("tabindex", 0);
  return table;
}

function heatmapRow({ name, cells }, scale) {
  const boxes = cells.map((cell) => el("td", {}, cell ? cellButton(cell, scale) : null));
  return el("tr", {}, el("th", { scope: "row" }, name), boxes);
}

function cellButton({ state, value, label, onclick }, scale) {
  const attributes = { title: label, "aria-label": label, tabindex: -1, onclick };
  const mark = MARKS[state];
  if (mark) {
    return el("button", { class: `cell ${mark.style}`, ...attributes }, mark.sign);
  }
  const style = `background: ${scale.colourOf(value)}`;
  return el("button", { class: "cell", style, ...attributes });
}

function moveFocus(event) {
  const direction = ARROW_KEYS[event.key];
  if (!direction) return;
  event.preventDefault();
  const next = nextButton(event.target, direction);
  if (!next) return;
  event.target.tabIndex = -1;
  next.tabIndex = 0;
  next.focus();
}

/** The nearest cell's button in `direction`, past any gaps; null at the grid's edge. */
function nextButton(button, direction) {
  const table = button.closest("table");
  let row = button.closest("tr").rowIndex;
  let column = button.closest("td").cellIndex;
  while (true) {
    row += direction.rows;
    column += direction.columns;
    const box = table.rows[row]?.cells[column];
    if (!box) return null;
    const next = box.querySelector("button");
    if (next) return next;
  }
}

/** The key to a heatmap's colours, whose ends `format` writes, and to the marks among `states`. */
function legend(scale, format, states) {
  const keys = [];
  if (scale.high > 0) {
    const ramp = el("span", { class: "ramp", style: `background: ${RAMP_GRADIENT}` });
    keys.push(el("span", {}, format(scale.low), ramp, `${format(scale.high)} (log scale)`));
  }
  for (const [state, mark] of Object.entries(MARKS)) {
    if (states.includes(state)) {
      const sample = el("span", { class: `cell ${mark.style}` }, mark.sign);
      keys.push(el("span", {}, sample, mark.meaning ?? state));
    }
  }
  return el("div", { class: "legend" }, keys);
}
