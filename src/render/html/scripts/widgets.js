// The small parts that both pages are made of.
/* global el, setChildren */
/* exported showPage, list, collapsedList, isLongList, remark, controls, scrollable, dropdown */
/* exported labelledCells */

/** A list of more rows than this can be collapsed. */
const MAX_SHORT_LIST = 8;

/** Replaces the text report, which the page holds for viewers that run no script. */
function showPage(title, ...parts) {
  document.title = `stdiff: ${title}`;
  setChildren(document.getElementById("page"), ...parts);
  window.addEventListener("beforeprint", openAllLists);
}

/** Paper cannot be unfolded. */
function openAllLists() {
  for (const details of document.querySelectorAll("details")) {
    details.open = true;
  }
}

/** A titled `List` from list.rs; null if it is empty. */
function list(title, contents) {
  if (isEmptyList(contents)) return null;
  if (isLongList(contents)) {
    return el("details", { open: "" }, el("summary", {}, title), listBody(contents));
  }
  return el("section", {}, el("h2", {}, title), listBody(contents));
}

/** As `list`, but showing only its title at first. */
function collapsedList(title, contents) {
  if (isEmptyList(contents)) return null;
  return el("details", {}, el("summary", {}, title), listBody(contents));
}

function isEmptyList({ rows, more }) {
  return rows.length === 0 && more === 0;
}

function isLongList({ rows }) {
  return rows.length > MAX_SHORT_LIST;
}

function listBody({ rows, more }) {
  const body = [el("ul", { class: "list" }, rows.map(listItem))];
  if (more > 0) body.push(remark(`… and ${more} more`));
  return body;
}

function listItem({ tag, name, text }) {
  const item = el("li");
  if (tag) item.append(el("b", {}, tag));
  if (name) item.append(el("code", {}, name));
  item.append(el("span", {}, text));
  return item;
}

/** A paragraph in small print. */
function remark(...children) {
  return el("p", { class: "faint" }, ...children);
}

/** A row of controls, or a legend, above what they bear on. */
function controls(...children) {
  return el("div", { class: "controls" }, ...children);
}

/** Lets something wide scroll sideways, so that the page does not. */
function scrollable(content) {
  return el("div", { class: "scroll" }, content);
}

/** A row's cells in a `stacking` table, which shows each one's title beside it on a phone. */
function labelledCells(titles, values) {
  return values.map((value, column) => el("td", { "data-title": titles[column] }, value));
}

/** A labelled choice among `options`, each of which has a `title`. `onChoose` gets the option. */
function dropdown(label, options, onChoose) {
  const select = el(
    "select",
    // A browser would choose an option again after Back, and tell no script.
    { autocomplete: "off", onchange: () => onChoose(options[select.selectedIndex]) },
    options.map(({ title }) => el("option", {}, title)),
  );
  return el("label", {}, `${label} `, select);
}
