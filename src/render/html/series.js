// The page of a run: verdict, events, curves by family, and a heatmap of step by layer.
/* global data, el, svg, show, percent, list, choice, colourScale, legend, heatmap */

const { steps } = data;
const MEASURES = ["from the previous checkpoint", "from the first checkpoint"];
// Okabe and Ito's colours, which stay apart with any colour vision. Dashes tell their repeats apart.
const INKS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"];
const DASHES = ["none", "6 3", "2 3", "8 3 2 3"];
const stroke = (at) => ({ stroke: INKS[at % INKS.length], "stroke-dasharray": DASHES[Math.floor(at / INKS.length) % DASHES.length] });
const pictures = el("div");

function chart(which) {
  const [left, right, top, bottom] = [56, 840, 10, 270];
  const curves = data.families.map((family) => family[1 + which]);
  const high = curves.flat().reduce((most, value) => Math.max(most, value), 0) || 1;
  const x = (at) => (steps.length > 1 ? left + 30 + ((right - left - 30) * at) / (steps.length - 1) : (left + right) / 2);
  const y = (value) => bottom - ((bottom - top) * value) / high;
  const lines = curves.map((values, number) => {
    const moves = values.map((value, at) => (value === null ? "" : `${at && values[at - 1] !== null ? "L" : "M"}${x(at)} ${y(value)}h0.1`));
    return svg("path", { class: "curve", d: moves.join(""), "stroke-linecap": "round", ...stroke(number) }, svg("title", {}, data.families[number][0]));
  });
  const ticks = [0, 0.25, 0.5, 0.75, 1].flatMap((share) => [
    svg("path", { class: "axis", d: `M${left} ${y(share * high)}H${right}` }),
    svg("text", { x: left - 6, y: y(share * high) + 4, "text-anchor": "end" }, percent(share * high)),
  ]);
  const every = Math.ceil(steps.length / 7);
  const labels = steps.map((step, at) => at % every === 0 && svg("text", { x: x(at), y: bottom + 18, "text-anchor": "middle" }, step.label));
  const keys = data.families.map(([name], number) => {
    const onclick = (event) => event.currentTarget.setAttribute("aria-pressed", lines[number].classList.toggle("picked"));
    const sample = svg("svg", { viewBox: "0 0 24 8", style: "width: 24px" }, svg("path", { d: "M0 4H24", "stroke-width": 3, ...stroke(number) }));
    return el("span", {}, sample, el("button", { class: "plain name", "aria-pressed": false, onclick }, name));
  });
  const drawing = svg("svg", { class: "chart", viewBox: "0 0 900 296", role: "img", "aria-label": "Drift of each family by step" }, ticks, labels, lines);
  return [el("div", { class: "scroll" }, drawing), el("div", { class: "legend" }, keys)];
}

function layerMap(which) {
  const readout = el("p", { class: "faint", role: "status" }, "Choose a cell for its figure.");
  const cell = (name) => (value, at) => {
    const state = value > 0 ? "changed" : value === 0 ? "unchanged" : steps[at].nonfinite ? "nonfinite" : "no figure";
    const label = `${name} at ${steps[at].label}: ${value === null ? state : percent(value)}`;
    return { state, value, label, onclick: () => readout.replaceChildren(label) };
  };
  const rows = data.layers.map((layer) => [layer[0], layer[1 + which].map(cell(layer[0]))]);
  const cells = rows.flatMap(([, row]) => row);
  const scale = colourScale(cells.map(({ value }) => value));
  const roomy = steps.length <= 20;
  const columns = steps.map(({ label }, at) => (roomy ? (label.match(/\d+(?!.*\d)/)?.[0] ?? label.slice(-8)) : at % 5 ? "" : String(at + 1)));
  const map = heatmap("step", columns, rows, scale);
  map.firstChild.classList.toggle("roomy", roomy);
  return [el("div", { class: "controls" }, legend(scale, percent, new Set(cells.map(({ state }) => state)))), map, readout];
}

function draw(which) {
  const leftOut = (at, what) => (data.leftOut[at] ? el("p", { class: "faint" }, `${data.leftOut[at]} more ${what} are in the JSON report.`) : null);
  const layers = data.layers.length > 0 && [el("h2", {}, "Drift by layer"), ...layerMap(which), leftOut(1, "layers")];
  pictures.replaceChildren(el("div", {}, chart(which), leftOut(0, "families"), layers));
}

function table() {
  const heads = ["step", "from previous", "from first", "moved most", "with NaN or infinity", data.headline && "violations"].filter(Boolean);
  const rows = steps.map(({ label, drift, family, nonfinite, violations }) => {
    const cells = [label, ...drift.map(percent), el("code", {}, family), nonfinite, violations].slice(0, heads.length);
    return el("tr", { class: violations ? "bad" : null }, cells.map((cell) => el("td", {}, cell)));
  });
  return el("div", { class: "scroll" }, el("table", { class: "data", id: "steps" }, el("tr", {}, heads.map((text) => el("th", { scope: "col" }, text))), rows));
}

const title = data.headline ?? `Drift over ${steps.length + 1} checkpoints`;
document.title = `stdiff: ${title}`;
show(
  el(
    "header",
    { class: data.headline && (data.passed ? "pass" : "fail") },
    el("h1", {}, title),
    el("p", {}, `From ${data.first} to ${steps.at(-1).label}: ${percent(steps.at(-1).drift[1])} overall`),
  ),
  list("Violations at the first failure", data.violations),
  list("What happened", data.events),
  el("h2", {}, "Drift by family"),
  el("div", { class: "controls" }, choice("Relative L2", MEASURES, draw)),
  pictures,
  el("h2", {}, "Steps"),
  table(),
);
draw(0);
