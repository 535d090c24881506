// The page of a run: verdict, events, curves by family, and a heatmap of step by layer.
/* global data, el, setChildren, showPage, list, remark, controls, scrollable, dropdown */
/* global labelledCells, familyChart, layerHeatmap */

/** What drift can be measured from. `key` is that drift's field in a curve. */
const BASELINES = [
  { title: "from the previous checkpoint", key: "fromPrevious" },
  { title: "from the first checkpoint", key: "fromFirst" },
];

const isGated = data.headline !== null;

function drawPage() {
  const title = data.headline ?? ungatedTitle();
  showPage(
    title,
    pageHeader(title),
    list("Warnings", data.warnings),
    list("Gate", data.remarks),
    list("Violations at the first failure", data.violations),
    list("What happened", data.events),
    driftSection(),
    el("h2", {}, "Steps"),
    stepsTable(),
  );
}

function ungatedTitle() {
  const title = `Drift over ${data.steps.length + 1} checkpoints`;
  const broken = data.steps.find(({ isBroken }) => isBroken);
  return broken ? `${title}: NaN or infinity at ${broken.label}` : title;
}

function verdictClass() {
  if (!isGated) return null;
  return data.passed ? "pass" : "fail";
}

function pageHeader(title) {
  const last = data.steps.at(-1);
  const overall = `From ${data.firstLabel} to ${last.label}: ${last.fromFirst} overall`;
  const folder = data.folder === "" ? null : remark("in ", el("code", {}, data.folder));
  return el("header", { class: verdictClass() }, el("h1", {}, title), el("p", {}, overall), folder);
}

/** One choice of baseline holds for both pictures. */
function driftSection() {
  const container = el("div");
  const draw = (baseline) => setChildren(container, driftPictures(baseline.key));
  draw(BASELINES[0]);
  return [
    el("h2", {}, "Drift by family"),
    controls(dropdown("Relative L2", BASELINES, draw)),
    container,
  ];
}

function driftPictures(baseline) {
  const parts = [...familyChart(baseline), leftOutRemark(data.familiesLeftOut, "families")];
  if (data.layers.length > 0) {
    parts.push(el("h2", {}, "Drift by layer"));
    parts.push(...layerHeatmap(baseline));
    parts.push(leftOutRemark(data.layersLeftOut, "layers"));
  }
  return el("div", {}, parts);
}

function leftOutRemark(leftOut, what) {
  if (leftOut === 0) return null;
  return remark(`${leftOut} more ${what} are in the JSON report.`);
}

function stepsTable() {
  const titles = ["step", "from previous", "from first", "moved most", "with NaN or infinity"];
  if (isGated) titles.push("violations");
  const head = el("tr", {}, titles.map((title) => el("th", { scope: "col" }, title)));
  const body = el("tbody", {}, data.steps.map((step) => stepRow(step, titles)));
  return scrollable(el("table", { class: "data stacking", id: "steps" }, el("thead", {}, head), body));
}

function stepRow(step, titles) {
  const values = [
    step.label,
    step.fromPrevious,
    step.fromFirst,
    el("code", {}, step.topFamily),
    step.nonfinite,
  ];
  if (isGated) values.push(step.violations);
  const isBad = step.violations > 0 || step.isBroken;
  return el("tr", { class: isBad ? "bad" : null }, labelledCells(titles, values));
}

drawPage();
