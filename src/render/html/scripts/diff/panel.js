// The panel that shows the chosen tensor.
/* global el, setChildren, remark, NO_VALUE, figure, percent, count, histogram, differenceMap */
/* exported panel, chosenTensor, showTensor, chooseTensor */

const COSINE_DECIMALS = 6;

const panel = el("aside", { "aria-label": "Chosen tensor", "aria-live": "polite" });
let chosenTensor = null;

/** Shows the tensor that a click on `marker`, a cell or a row, has chosen. */
function chooseTensor(tensor, marker) {
  for (const element of document.querySelectorAll(".chosen")) {
    element.classList.remove("chosen");
  }
  marker.classList.add("chosen");
  showTensor(tensor);
  panel.scrollIntoView({ block: "nearest" });
}

/** `tensor` is undefined for one that the page had no room for. */
function showTensor(tensor) {
  chosenTensor = tensor;
  setChildren(panel, tensor ? tensorDetails(tensor) : leftOutNotice());
}

function leftOutNotice() {
  const text = "This tensor was left out, for the page's size. The JSON report has it.";
  return el("div", {}, el("p", {}, text));
}

function tensorDetails(tensor) {
  return el(
    "div",
    {},
    el("h2", { class: "name" }, tensor.name),
    statusLine(tensor),
    deltaTable(tensor.delta),
    estimateTable(tensor.estimate),
    profilePictures(tensor),
    el("h3", {}, "Before and after"),
    sidesTable(tensor),
  );
}

function statusLine({ state, failed, note }) {
  const facts = [state];
  if (failed) facts.push("fails the gate");
  if (note) facts.push(note);
  return el("p", { class: failed ? "bad" : "faint" }, facts.join(" · "));
}

function deltaTable(delta) {
  if (delta === null) return null;
  let maxAbs = figure(delta.maxAbs);
  if (delta.maxAbsIndex) maxAbs += ` at ${bracketed(delta.maxAbsIndex)}`;
  const rows = [
    factRow("rel L2", percent(delta.relL2)),
    factRow("max |Δ|", maxAbs),
    factRow("RMSE", figure(delta.rmse)),
    factRow("cosine", delta.cosine?.toFixed(COSINE_DECIMALS)),
    factRow("changed", `${count(delta.changed)} (${percent(delta.share)})`),
  ];
  if (delta.applied !== null) rows.push(factRow("applied", figure(delta.applied)));
  return el("table", { class: "data" }, rows);
}

function estimateTable(estimate) {
  if (estimate === null) return null;
  return el(
    "table",
    { class: "data" },
    factRow("rel L2, estimated", percent(estimate.relL2)),
    factRow("within", `${percent(estimate.low)} to ${percent(estimate.high)}`),
  );
}

function profilePictures({ profile, delta }) {
  if (profile === undefined && delta?.changed > 0) {
    return remark("Its pictures were left out, for the page's size.");
  }
  if (!profile) return null;
  return [
    el("h3", {}, "Differences by size (log scale: each bar doubles)"),
    histogram(profile),
    el("h3", {}, "Where they lie (max |Δ|; brighter is larger, grey is unchanged)"),
    differenceMap(profile),
  ];
}

function sidesTable({ before, after }) {
  const row = (title, valueOf) => {
    const values = [before, after].map((side) => (side ? valueOf(side) : null));
    return factRow(title, ...values);
  };
  return el(
    "table",
    { class: "data" },
    row("dtype", ({ dtype }) => dtype),
    row("shape", ({ shape }) => bracketed(shape)),
    row("mean", ({ stats }) => figure(stats?.mean)),
    row("std", ({ stats }) => figure(stats?.std)),
    row("min", ({ stats }) => figure(stats?.min)),
    row("max", ({ stats }) => figure(stats?.max)),
    row("NaN", ({ stats }) => stats?.nan),
    row("infinite", ({ stats }) => stats?.inf),
  );
}

function factRow(title, ...values) {
  const cells = values.map((value) => el("td", {}, value ?? NO_VALUE));
  return el("tr", {}, el("th", { scope: "row" }, title), cells);
}

/** "[32, 64]". */
function bracketed(numbers) {
  return `[${numbers.join(", ")}]`;
}
