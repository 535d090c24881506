// The page of a run: verdict, events, curves by family, and a heatmap of step by layer.
/* global data, el, setChildren, showPage, list, remark, controls, scrollable, dropdown, percent */
/* global familyChart, layerHeatmap */

/** What drift can be measured from. `key` is that drift's field in a curve. */
const BASELINES = [
  { title: "from the previous checkpoint", key: "fromPrevious" },
  { title: "from the first checkpoint", key: "fromFirst" },
];

const isGated = data.headline !== null;

function drawPage() {
  const title = data.headline ?? `Drift over ${data.steps.length + 1} checkpoints`;
  showPage(
    title,
    pageHeader(title),
    list("Gate", data.remarks),
    list("Violations at the first failure", data.violations),
    list("What happened", data.events),
    driftSection(),
    el("h2", {}, "Steps"),
    stepsTable(),
  );
}

function verdictClass() {
  if (!isGated) return null;
  return data.passed ? "pass" : "fail";
}

function pageHeader(title) {
  const last = data.steps.at(-1);
  const overall = `From ${data.firstLabel} to ${last.label}: ${percent(last.fromFirst)} overall`;
  return el("header", { class: verdictClass() }, el("h1", {}, title), el("p", {}, overall));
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
  return scrollable(el("table", { class: "data", id: "steps" }, head, data.steps.map(stepRow)));
}

function stepRow(step) {
  const values = [
    step.label,
    percent(step.fromPrevious),
    percent(step.fromFirst),
    el("code", {}, step.topFamily),
    step.nonfinite,
  ];
  if (isGated) values.push(step.violations);
  const cells = values.map((value) => el("td", {}, value));
  return el("tr", { class: step.violations > 0 ? "bad" : null }, cells);
}

drawPage();
