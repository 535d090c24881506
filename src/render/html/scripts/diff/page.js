// The page of one comparison: verdict, findings, heatmap, table, and the chosen tensor.
/* global data, el, showPage, list, collapsedList, isLongList, remark */
/* global tensors, panel, showTensor, layersSection, tableSection */

function drawPage() {
  // The table marks the chosen tensor, so one is chosen before the table is drawn.
  const firstChanged = tensors.find(({ delta }) => delta?.changed > 0);
  showTensor(firstChanged ?? tensors[0]);
  showPage(
    pageTitle(),
    pageHeader(),
    list("Violations", data.violations),
    list("Findings", data.findings),
    structureList(),
    el("div", { class: "split" }, el("div", {}, layersSection(), tableSection()), panel),
    collapsedList("Metadata", data.metadata),
    collapsedList("Notes", data.notes),
  );
}

/** Without gate flags a difference is news, and not a failure. */
function pageTitle() {
  if (data.isGated) return data.headline;
  return data.passed ? `Same. ${data.headline}` : "The checkpoints differ";
}

function verdictClass() {
  if (data.passed) return "pass";
  return data.isGated ? "fail" : null;
}

function pageHeader() {
  return el(
    "header",
    { class: verdictClass() },
    el("h1", {}, pageTitle()),
    el("p", {}, data.tally),
    inputLine("before", data.before),
    inputLine("after", data.after),
  );
}

function inputLine(side, { source, contents }) {
  return remark(`${side} `, el("code", {}, source), ` · ${contents}`);
}

function structureList() {
  if (isLongList(data.structure)) return collapsedList("Structure", data.structure);
  return list("Structure", data.structure);
}

drawPage();
