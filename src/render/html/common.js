// What both pages share: building elements, writing numbers, the colour scale and the heatmap.
/* exported data, svg, percent, figure, list, choice, colourScale, legend, heatmap, show */
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);

/** Fills an element. Strings among the children become text, never markup. */
function fill(node, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) node.addEventListener(key.slice(2), value);
    else if (value !== null && value !== undefined) node.setAttribute(key, value);
  }
  node.append(...children.flat().filter((child) => child || child === 0));
  return node;
}

const el = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const show = (...parts) => document.getElementById("page").replaceChildren(...parts.flat().filter(Boolean));

function figure(value) {
  if (value === null || value === undefined) return "–";
  const size = Math.abs(value);
  return size !== 0 && (size < 1e-3 || size >= 1e5) ? value.toExponential(2) : String(Number(value.toPrecision(3)));
}

const percent = (share) => (share === null || share === undefined ? "–" : `${figure(share * 100)}%`);

/** A titled list of [tag, name, text] rows; nothing if it is empty. */
function list(title, { rows, more }, folded = false) {
  if (rows.length + more === 0) return null;
  const items = rows.map(([tag, name, text]) =>
    el("li", {}, tag && el("b", {}, tag), name && el("code", {}, name), el("span", {}, text)),
  );
  const body = [el("ul", { class: "list" }, items), more ? el("p", { class: "faint" }, `… and ${more} more`) : null];
  if (folded || rows.length > 8) return el("details", { open: folded ? null : "" }, el("summary", {}, title), body);
  return el("section", {}, el("h2", {}, title), body);
}

function choice(label, options, onchange) {
  const select = el("select", { onchange: () => onchange(select.selectedIndex) }, options.map((text) => el("option", {}, text)));
  return el("label", {}, `${label} `, select);
}

// Samples of viridis, which rises evenly in lightness and so reads with any colour vision.
const RAMP = [[68, 1, 84], [59, 82, 139], [33, 145, 140], [94, 201, 98], [253, 231, 37]];

function colour(share) {
  const place = Math.min(Math.max(share, 0), 1) * (RAMP.length - 1);
  const low = Math.min(Math.floor(place), RAMP.length - 2);
  return `rgb(${RAMP[low].map((part, at) => Math.round(part + (RAMP[low + 1][at] - part) * (place - low)))})`;
}

/** A logarithmic scale over the positive values, of three decades at most. */
function colourScale(values) {
  const positive = values.filter((value) => value > 0);
  const high = positive.reduce((most, value) => Math.max(most, value), 0);
  const low = Math.max(positive.reduce((least, value) => Math.min(least, value), high), high / 1000);
  return { low, high, of: (value) => colour(low < high ? Math.log(value / low) / Math.log(high / low) : 1) };
}

// States that are not an amount have a sign, so that none depends on colour.
const MARKS = {
  unchanged: ["·", "unchanged"],
  added: ["+", "marked"],
  removed: ["−", "marked"],
  reshaped: ["±", "marked"],
  "not compared": ["?", "marked"],
  "no figure": ["~", "marked"],
  nonfinite: ["!", "nonfinite"],
};

function legend(scale, write, states) {
  const ramp = el("span", { class: "ramp", style: `background: linear-gradient(90deg, ${RAMP.map((rgb) => `rgb(${rgb})`)})` });
  const marks = Object.entries(MARKS).filter(([state]) => states.has(state));
  return el(
    "div",
    { class: "legend" },
    scale.high > 0 && el("span", {}, write(scale.low), ramp, `${write(scale.high)} (log scale)`),
    marks.map(([state, [sign, kind]]) =>
      el("span", {}, el("span", { class: `cell ${kind}` }, sign), state === "nonfinite" ? "NaN or infinity" : state),
    ),
  );
}

/** Rows of [name, cells]; a cell is null or {state, value, label, onclick}. Arrow keys move within it. */
function heatmap(corner, columns, rows, scale) {
  let first = true;
  const button = (cell) => {
    const [sign, kind] = MARKS[cell.state] ?? ["", ""];
    const style = sign ? null : `background: ${scale.of(cell.value)}`;
    const attributes = { class: `cell ${kind}`, style, title: cell.label, "aria-label": cell.label, tabindex: first ? 0 : -1 };
    first = false;
    return el("button", { ...attributes, onclick: cell.onclick }, sign);
  };
  const onkeydown = (event) => {
    const step = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] }[event.key];
    if (!step) return;
    event.preventDefault();
    let place = event.target.closest("td");
    do place = table.rows[place.parentNode.rowIndex + step[0]]?.cells[place.cellIndex + step[1]];
    while (place && !place.querySelector("button"));
    if (!place) return;
    [event.target.tabIndex, place.firstChild.tabIndex] = [-1, 0];
    place.firstChild.focus();
  };
  const table = el(
    "table",
    { class: "heat", onkeydown },
    el("thead", {}, el("tr", {}, el("th", {}, corner), columns.map((text) => el("th", { scope: "col" }, text)))),
    el("tbody", {}, rows.map(([name, cells]) =>
      el("tr", {}, el("th", { scope: "row" }, name), cells.map((cell) => el("td", {}, cell && button(cell)))),
    )),
  );
  return el("div", { class: "scroll" }, table);
}
