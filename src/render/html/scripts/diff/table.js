// The "Tensors" section: a table of families that sorts, filters and unfolds.
/* global data, el, setChildren, controls, scrollable, dropdown, labelledCells */
/* global NO_VALUE, figure, percent, count, isEstimated, tensors, chosenTensor, chooseTensor */
/* global view, matchingFamilies, tensorSummary, compareMembers */
/* exported tableSection */

/** How many rows, or members of a family, are drawn at first and added by each "Show more". */
const PAGE_ROWS = 100;

/** `key` is the column's field in a summary. Figures sort with the highest first. */
const COLUMNS = [
  { title: "tensors", key: "name", descending: false },
  { title: "status", key: "state", descending: false },
  { title: isEstimated ? "rel L2, estimated" : "rel L2", key: "relL2", descending: true },
  { title: "max |Δ|", key: "maxAbs", descending: true },
  { title: "changed", key: "share", descending: true },
  { title: "params", key: "elements", descending: true },
];
const COLUMN_TITLES = COLUMNS.map(({ title }) => title);

let maxRows = PAGE_ROWS;
/** How many members each unfolded family shows. */
const unfolded = new Map();

const tableArea = el("div", { class: "steady" });
const tableBody = el("tbody");
const tableFooter = el("p", { class: "faint", role: "status" });

function tableSection() {
  const head = el("thead", {}, el("tr", {}, COLUMNS.map(columnHead)));
  const table = el("table", { class: "data wide stacking", id: "tensors" }, head, tableBody);
  setChildren(tableArea, scrollable(table), tableFooter);
  drawTable();
  return [el("h2", {}, "Tensors"), controls(searchBox(), kindDropdown()), tableArea];
}

// The controls

/** Takes the table back to its first page. */
function changeView(changes) {
  Object.assign(view, changes);
  maxRows = PAGE_ROWS;
  redrawTable();
}

function searchBox() {
  const input = el("input", {
    type: "search",
    placeholder: "name or pattern",
    // A browser would fill it in again after Back, and tell no script.
    autocomplete: "off",
    oninput: (event) => changeView({ search: event.target.value.trim().toLowerCase() }),
  });
  return el("label", {}, "Filter ", input);
}

function kindDropdown() {
  const kinds = new Set(["all", ...tensors.flatMap((tensor) => tensor.kinds)]);
  const options = [...kinds].map((title) => ({ title }));
  return dropdown("Status", options, ({ title }) => changeView({ kind: title }));
}

function columnHead(column) {
  const onclick = (event) => sortBy(column, event.target.closest("th"));
  return el("th", { scope: "col" }, el("button", { class: "plain", onclick }, column.title));
}

/** Sorting by the same column again reverses the order. */
function sortBy(column, head) {
  const descending = view.sortKey === column.key ? !view.descending : column.descending;
  changeView({ sortKey: column.key, descending });
  for (const other of head.parentElement.children) {
    other.removeAttribute("aria-sort");
  }
  head.setAttribute("aria-sort", descending ? "descending" : "ascending");
}

/** Shows this many of a family's members, by a button in `row`. With 0 it folds. */
function unfold(family, shown, row) {
  const place = row.sectionRowIndex;
  unfolded.set(family, shown);
  redrawTable();
  focusRow(place);
}

function showMoreRows() {
  const place = tableBody.rows.length;
  maxRows += PAGE_ROWS;
  redrawTable();
  focusRow(place);
}

/** Drawing replaces the button that had the focus, so the row that is now in its place takes it. */
function focusRow(place) {
  tableBody.rows[place].querySelector("button").focus({ preventScroll: true });
}

// The rows

/** A page that got shorter would scroll, so the table keeps its room down to the window's foot. */
function redrawTable() {
  const room = window.innerHeight - tableArea.getBoundingClientRect().top;
  tableArea.style.minHeight = `${Math.max(room, 0)}px`;
  drawTable();
}

function drawTable() {
  const matches = matchingFamilies();
  setChildren(tableBody, matches.slice(0, maxRows).flatMap(familyRows));
  setChildren(tableFooter, footerText(matches));
  if (matches.length > maxRows) {
    tableFooter.append(el("button", { class: "more", onclick: showMoreRows }, "Show more rows"));
  }
}

function footerText(matches) {
  const matching = matches.reduce((sum, { members }) => sum + members.length, 0);
  let text = `${count(matching)} of ${count(data.totalTensors)} tensors`;
  const leftOut = data.totalTensors - tensors.length;
  if (leftOut > 0) {
    text += `; the ${count(leftOut)} least notable were left out for the page's size`;
    text += ", and are in the JSON report";
  }
  return `${text}. `;
}

function familyRows({ family, members, summary }) {
  if (members.length === 1) return [tensorRow(members[0])];
  const shown = unfolded.get(family) ?? 0;
  const rows = [summaryRow(summary, [foldButton(family, shown), familySize(family, members)])];
  if (shown === 0) return rows;

  for (const tensor of members.toSorted(compareMembers).slice(0, shown)) {
    const row = tensorRow(tensor);
    row.classList.add("member");
    rows.push(row);
  }
  if (members.length > shown) rows.push(moreMembersRow(family, members, shown));
  return rows;
}

function foldButton(family, shown) {
  const isUnfolded = shown > 0;
  const onclick = (event) => unfold(family, isUnfolded ? 0 : PAGE_ROWS, event.target.closest("tr"));
  return el("button", { class: "plain name", "aria-expanded": isUnfolded, onclick }, family.name);
}

/** " × 30", or " × 4 of 30". */
function familySize(family, members) {
  let size = count(family.total);
  if (members.length < family.total) size = `${count(members.length)} of ${size}`;
  return el("span", { class: "faint size" }, ` × ${size}`);
}

function moreMembersRow(family, members, shown) {
  const text = `Show more of the other ${count(members.length - shown)}`;
  const onclick = (event) => unfold(family, shown + PAGE_ROWS, event.target.closest("tr"));
  const button = el("button", { class: "more", onclick }, text);
  return el("tr", { class: "member" }, el("td", { colspan: COLUMNS.length }, button));
}

function tensorRow(tensor) {
  const onclick = (event) => chooseTensor(tensor, event.target.closest("tr"), event);
  const button = el("button", { class: "plain name", onclick }, tensor.name);
  const row = summaryRow(tensorSummary(tensor), button);
  row.classList.toggle("chosen", tensor === chosenTensor);
  return row;
}

/** A cell for each of `COLUMNS`. The first holds `title`. */
function summaryRow({ state, status, failed, drift, maxAbs, share, elements }, title) {
  const isBad = failed || state === "nonfinite";
  const cells = labelledCells(COLUMN_TITLES, [
    title,
    el("span", { class: isBad ? "bad" : null }, status),
    drift ?? NO_VALUE,
    figure(maxAbs),
    percent(share),
    count(elements),
  ]);
  return el("tr", {}, cells);
}
