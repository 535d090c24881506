// The page of one comparison: verdict, findings, heatmap, table, and the chosen tensor.
/* global data, el, showPage, list, collapsedList, isLongList, remark */
/* global tensors, panel, showTensor, layersSection, tableSection */

function drawPage() {
  // The table marks the chosen tensor, so one is chosen before the table is drawn.
  const firstChanged = tensors.find(({ delta, estimate }) => delta?.changed > 0 || estimate?.high > 0);
  showTensor(firstChanged ?? tensors[0]);
  showPage(
    data.headline,
    pageHeader(),
    list("Gate", data.remarks),
    list("Violations", data.violations),
    list("Malformed, and allowed", data.malformed),
    list("Findings", data.findings),
    structureList(),
    el("div", { class: "split" }, el("div", {}, layersSection(), tableSection()), panel),
    collapsedList("Metadata", data.metadata),
    collapsedList("Notes", data.notes),
  );
}

function pageHeader() {
  return el(
    "header",
    { class: data.passed ? "pass" : "fail" },
    el("h1", {}, data.headline),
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
