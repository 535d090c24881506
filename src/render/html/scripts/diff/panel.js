// The panel that shows the chosen tensor.
/* global data, el, setChildren, remark, NO_VALUE, figure, percent, count, histogram, differenceMap */
/* exported panel, chosenTensor, showTensor, chooseTensor */

const COSINE_DECIMALS = 6;

const panel = el("aside", { "aria-label": "Chosen tensor", "aria-live": "polite" });
let chosenTensor = null;

/** Shows the tensor that `click` on `marker`, a cell or a row, has chosen. */
function chooseTensor(tensor, marker, click) {
  for (const element of document.querySelectorAll(".chosen")) {
    element.classList.remove("chosen");
  }
  marker.classList.add("chosen");
  showTensor(tensor);
  // A key's click has no count. Scrolling then would take the focus out of sight.
  if (click.detail > 0) panel.scrollIntoView({ block: "nearest" });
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
    violationLines(tensor),
    deltaTable(tensor),
    estimateTable(tensor),
    profilePictures(tensor),
    el("h3", {}, "Before and after"),
    sidesTable(tensor),
    showCommand(tensor),
  );
}

function statusLine({ state, tags, formerName, notes }) {
  const facts = [...new Set([state, ...tags]), ...notes];
  if (formerName !== null) facts.push(`was ${formerName}`);
  return el("p", { class: "faint" }, facts.join(" · "));
}

function violationLines({ violations }) {
  return violations.map((text) => el("p", { class: "bad" }, `✗ ${text}`));
}

function showCommand({ name, delta }) {
  if (data.showCommand.length === 0 || !(delta?.changed > 0)) return null;
  const endOfFlags = name.startsWith("-") ? ["--"] : [];
  const words = [...data.showCommand, ...endOfFlags, name];
  const command = el("code", { class: "command" }, words.map(shellWord).join(" "));
  return [el("h3", {}, "Look inside it"), command];
}

/** Quoted, where a POSIX shell would not take it as it is. */
function shellWord(word) {
  if (/^[\w./:@%+,-]+$/.test(word)) return word;
  return `'${word.replaceAll("'", "'\\''")}'`;
}

function deltaTable({ delta, drift }) {
  if (delta === null) return null;
  let maxAbs = figure(delta.maxAbs);
  if (delta.maxAbsIndex) maxAbs += ` at ${bracketed(delta.maxAbsIndex)}`;
  const rows = [
    factRow("rel L2", drift),
    factRow("max |Δ|", maxAbs),
    factRow("RMSE", figure(delta.rmse)),
    factRow("cosine", delta.cosine?.toFixed(COSINE_DECIMALS)),
    factRow("changed", `${count(delta.changed)} (${percent(delta.share)})`),
  ];
  if (delta.applied !== null) rows.push(factRow("applied", figure(delta.applied)));
  return el("table", { class: "data" }, rows);
}

function estimateTable({ estimate, drift }) {
  if (estimate === null) return null;
  return el(
    "table",
    { class: "data" },
    factRow("rel L2, estimated", drift),
    factRow("within", `${percent(estimate.low)} to ${percent(estimate.high)}`),
  );
}

/** `profile` is null if the tensor has none, and undefined if the page had no room for it. */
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
