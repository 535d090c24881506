// The "Tensors" section: a table of families that sorts, filters and unfolds.
/* global isEstimated, data, el, setChildren, controls, scrollable, dropdown, figure, percent, count, highest */
/* global families, tensors, chosenTensor, chooseTensor */
/* exported tableSection */

/** How many rows, or members of a family, are drawn at first and added by each "Show more". */
const PAGE_ROWS = 100;

/** `key` is the column's field in a `summary`. Figures sort with the highest first. */
const COLUMNS = [
  { title: "tensors", key: "name", descending: false },
  { title: "status", key: "state", descending: false },
  { title: isEstimated ? "rel L2, estimated" : "rel L2", key: "relL2", descending: true },
  { title: "max |Δ|", key: "maxAbs", descending: true },
  { title: "changed", key: "share", descending: true },
  { title: "params", key: "elements", descending: true },
];

/** Sorts below every figure, since none is negative. */
const MISSING_FIGURE = -1;

const naturalOrder = new Intl.Collator("en", { numeric: true });

/** What the reader has asked of the table. */
const view = {
  // Null for the order in the data, which has the most notable first.
  sortKey: null,
  descending: true,
  // In lower case.
  search: "",
  // A tensor's state, "failed" or "all".
  status: "all",
  maxRows: PAGE_ROWS,
  // How many members each unfolded family shows.
  unfolded: new Map(),
};

const tableBody = el("tbody");
const tableFooter = el("p", { class: "faint", role: "status" });

function tableSection() {
  const head = el("thead", {}, el("tr", {}, COLUMNS.map(columnHead)));
  drawTable();
  return [
    el("h2", {}, "Tensors"),
    controls(searchBox(), statusDropdown()),
    scrollable(el("table", { class: "data wide", id: "tensors" }, head, tableBody)),
    tableFooter,
  ];
}

// The controls

/** Any change but "Show more rows" takes the table back to its first page. */
function changeView(changes) {
  Object.assign(view, { maxRows: PAGE_ROWS }, changes);
  drawTable();
}

function searchBox() {
  const oninput = (event) => changeView({ search: event.target.value.trim().toLowerCase() });
  const input = el("input", { type: "search", placeholder: "part of a name", oninput });
  return el("label", {}, "Filter ", input);
}

function statusDropdown() {
  const statuses = new Set(["all"]);
  for (const tensor of tensors) {
    if (tensor.failed) statuses.add("failed");
    statuses.add(tensor.state);
  }
  const options = [...statuses].map((title) => ({ title }));
  return dropdown("Status", options, ({ title }) => changeView({ status: title }));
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

/** Shows this many of a family's members. With 0 it folds. */
function unfold(family, members) {
  view.unfolded.set(family, members);
  drawTable();
  // Drawing has replaced the button that had the focus.
  tableBody.querySelector(`[data-family="${family.position}"]`).focus({ preventScroll: true });
}

// What the view selects

/** Each family that has matching members, with their summary, in the view's order. */
function matchingFamilies() {
  const matches = [];
  for (const family of families) {
    const members = matchingMembers(family);
    if (members.length > 0) {
      matches.push({ family, members, summary: familySummary(family, members) });
    }
  }
  if (view.sortKey) matches.sort((a, b) => compareSummaries(a.summary, b.summary));
  return matches;
}

function matchingMembers(family) {
  const members = family.members.filter(matchesStatus);
  return matchesSearch(family) ? members : members.filter(matchesSearch);
}

function matchesStatus(tensor) {
  if (view.status === "all") return true;
  if (view.status === "failed") return tensor.failed;
  return tensor.state === view.status;
}

function matchesSearch({ name }) {
  return name.toLowerCase().includes(view.search);
}

/** What a tensor's row shows, and is sorted by. */
function tensorSummary({ name, state, failed, elements, delta, estimate }) {
  const { relL2, maxAbs, share } = delta ?? estimate ?? {};
  return { name, state, failed, elements, relL2, maxAbs, share };
}

/** The same for a family: the state of its most notable member, and the highest of each figure. */
function familySummary(family, members) {
  const [first] = members;
  // Unless some are filtered out, the row counts the members that the page left out too.
  const counted = members.length === family.members.length ? family.total : members.length;
  return {
    name: members.length > 1 ? family.name : first.name,
    state: first.state,
    failed: first.failed,
    elements: first.elements * counted,
    relL2: highest(members.map(({ delta, estimate }) => (delta ?? estimate)?.relL2)),
    maxAbs: highest(members.map(({ delta }) => delta?.maxAbs)),
    share: highest(members.map(({ delta }) => delta?.share)),
  };
}

function compareSummaries(a, b) {
  const first = a[view.sortKey] ?? MISSING_FIGURE;
  const second = b[view.sortKey] ?? MISSING_FIGURE;
  const order = typeof first === "string" ? naturalOrder.compare(first, second) : first - second;
  return view.descending ? -order : order;
}

/** Members stand in natural order until a column is chosen. */
function compareMembers(a, b) {
  if (!view.sortKey) return naturalOrder.compare(a.name, b.name);
  return compareSummaries(tensorSummary(a), tensorSummary(b));
}

// The rows

function drawTable() {
  const matches = matchingFamilies();
  setChildren(tableBody, matches.slice(0, view.maxRows).flatMap(familyRows));
  setChildren(tableFooter, footerText(matches));
  if (matches.length > view.maxRows) {
    const onclick = () => changeView({ maxRows: view.maxRows + PAGE_ROWS });
    tableFooter.append(el("button", { class: "more", onclick }, "Show more rows"));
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
  const shown = view.unfolded.get(family) ?? 0;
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
  const attributes = {
    class: "plain name",
    "aria-expanded": isUnfolded,
    "data-family": family.position,
    onclick: () => unfold(family, isUnfolded ? 0 : PAGE_ROWS),
  };
  return el("button", attributes, family.name);
}

/** " × 30", or " × 4 of 30". */
function familySize(family, members) {
  let size = count(family.total);
  if (members.length < family.total) size = `${count(members.length)} of ${size}`;
  return el("span", { class: "faint" }, ` × ${size}`);
}

function moreMembersRow(family, members, shown) {
  const text = `Show more of the other ${count(members.length - shown)}`;
  const onclick = () => unfold(family, shown + PAGE_ROWS);
  const button = el("button", { class: "more", onclick }, text);
  return el("tr", { class: "member" }, el("td", { colspan: COLUMNS.length }, button));
}

function tensorRow(tensor) {
  const onclick = (event) => chooseTensor(tensor, event.target.closest("tr"));
  const button = el("button", { class: "plain name", onclick }, tensor.name);
  const row = summaryRow(tensorSummary(tensor), button);
  row.classList.toggle("chosen", tensor === chosenTensor);
  return row;
}

/** A cell for each of `COLUMNS`. The first holds `title`. */
function summaryRow({ state, failed, relL2, maxAbs, share, elements }, title) {
  const isBad = failed || state === "nonfinite";
  return el(
    "tr",
    {},
    el("td", {}, title),
    el("td", { class: isBad ? "bad" : null }, failed ? `✗ ${state}` : state),
    el("td", {}, percent(relL2)),
    el("td", {}, figure(maxAbs)),
    el("td", {}, percent(share)),
    el("td", {}, count(elements)),
  );
}
