// The page of one comparison: verdict, findings, heatmap, table, and the chosen tensor.
/* global data, el, svg, show, figure, percent, list, choice, colour, colourScale, legend, heatmap */

const [story, grids, familyNames, packed, pictures] = data;
const PAGE = 100;

function unpack([name, family, state, failed, before, after, delta, note], place) {
  const [rel, maxAbs, rmse, cosine, changed, compared, index, applied] = delta ?? [];
  const share = delta && compared ? changed / compared : null;
  const size = (after ?? before)[1].reduce((product, length) => product * length, 1);
  return { name, family, state, failed, before, after, note, place, size, rel, maxAbs, rmse, cosine, changed, share, index, applied };
}

const tensors = packed.map(unpack);
const families = familyNames.map(([name, total]) => ({ name, total, members: [], open: 0 }));
for (const tensor of tensors) families[tensor.family].members.push(tensor);
const count = (number) => number.toLocaleString("en");

// The chosen tensor

const panel = el("aside", { "aria-label": "Chosen tensor", "aria-live": "polite" });
let chosen = null;

function histogram({ exponent, fell, rose }) {
  const bins = [...fell.toReversed(), ...rose];
  const most = Math.max(...bins, 1);
  const width = 320 / bins.length;
  const edge = (octave) => figure(2 ** (exponent + octave));
  const bars = bins.map((number, at) => {
    const octave = at < fell.length ? fell.length - 1 - at : at - fell.length;
    const height = number && Math.max(1, (80 * number) / most);
    const title = `${count(number)} ${at < fell.length ? "fell" : "rose"} by ${octave ? edge(octave) : 0} to ${edge(octave + 1)}`;
    return svg("rect", { class: "bar", x: at * width, y: 82 - height, width: width - 1, height }, svg("title", {}, title));
  });
  return svg(
    "svg",
    { viewBox: "0 0 320 98", role: "img", "aria-label": "Histogram of the differences" },
    bars,
    svg("path", { class: "axis", d: "M0 82.5H320M160 0V86" }),
    svg("text", { x: 0, y: 96 }, `fell by ${edge(fell.length)}`),
    svg("text", { x: 160, y: 96, "text-anchor": "middle" }, `under ${edge(1)}`),
    svg("text", { x: 320, y: 96, "text-anchor": "end" }, `rose by ${edge(rose.length)}`),
  );
}

function map({ extent: [rows, columns, cellRows, cellColumns], cells }) {
  const flat = columns === 1;
  const across = flat ? cells.length : Math.ceil(columns / cellColumns);
  const [width, height] = [320 / across, flat ? 32 : 176 / (cells.length / across)];
  const span = (at, step, end) => `${at * step}–${Math.min((at + 1) * step, end) - 1}`;
  const rects = [...cells].map((code, at) => {
    const [row, column] = [Math.floor(at / across), at % across];
    const where = flat ? `elements ${span(at, cellRows, rows)}` : `rows ${span(row, cellRows, rows)}, columns ${span(column, cellColumns, columns)}`;
    const [fill, what] = { ".": ["var(--rule)", "unchanged"], "!": ["#c4122f", "NaN or infinity"] }[code] ?? [colour((code.charCodeAt(0) - 65) / 25), "changed"];
    return svg("rect", { x: column * width, y: row * height, width: width - 0.5, height: height - 0.5, fill }, svg("title", {}, `${where}: ${what}`));
  });
  return svg("svg", { viewBox: `0 0 320 ${flat ? 32 : 176}`, role: "img", "aria-label": "Map of the differences" }, rects);
}

function describe(tensor) {
  const sides = [tensor.before, tensor.after];
  const line = (title, ...cells) => el("tr", {}, el("th", { scope: "row" }, title), cells.map((cell) => el("td", {}, cell)));
  const stats = ["mean", "std", "min", "max", "NaN", "infinite"].map((title, at) =>
    line(title, ...sides.map((side) => (at < 4 ? figure(side?.[2]?.[at]) : (side?.[2]?.[at] ?? "–")))),
  );
  const moved = tensor.changed !== undefined && [
    line("rel L2", percent(tensor.rel)),
    line("max |Δ|", figure(tensor.maxAbs) + (tensor.index ? ` at [${tensor.index.join(", ")}]` : "")),
    line("RMSE", figure(tensor.rmse)),
    line("cosine", tensor.cosine?.toFixed(6) ?? "–"),
    line("changed", `${count(tensor.changed)} (${percent(tensor.share)})`),
    tensor.applied !== null && line("applied", figure(tensor.applied)),
  ];
  const picture = pictures[tensor.place];
  return [
    el("h2", { class: "name" }, tensor.name),
    el("p", { class: tensor.failed ? "bad" : "faint" }, [tensor.state, tensor.failed && "fails the gate", tensor.note].filter(Boolean).join(" · ")),
    moved && el("table", { class: "data" }, moved),
    picture && [
      el("h3", {}, "Differences by size (log scale: each bar doubles)"),
      histogram(picture),
      el("h3", {}, "Where they lie (max |Δ|; brighter is larger, grey is unchanged)"),
      map(picture),
    ],
    picture === undefined && tensor.changed > 0 && el("p", { class: "faint" }, "Its pictures were left out, for the page's size."),
    el("h3", {}, "Before and after"),
    el("table", { class: "data" }, line("dtype", ...sides.map((side) => side?.[0] ?? "–")), line("shape", ...sides.map((side) => (side ? `[${side[1].join(", ")}]` : "–"))), stats),
  ];
}

function choose(tensor, marker) {
  chosen = tensor;
  for (const node of document.querySelectorAll(".chosen")) node.classList.remove("chosen");
  marker?.classList.add("chosen");
  const missing = el("p", {}, "This tensor was left out, for the page's size. The JSON report has it.");
  panel.replaceChildren(el("div", {}, ...(tensor ? describe(tensor) : [missing])));
  if (marker) panel.scrollIntoView({ block: "nearest" });
}

// The heatmap

const FIGURES = [["relative L2", percent], ["max |Δ|", figure], ["share of values changed", percent]];
const heat = el("div");

function drawHeatmaps(which) {
  const [, write] = FIGURES[which];
  const cells = grids.flatMap((grid) => grid.rows.flatMap(([, row]) => row)).filter(Boolean);
  const stateOf = (cell) => (cell.state === "changed" && !(cell.figures[which] > 0) ? "no figure" : cell.state);
  const scale = colourScale(cells.filter((cell) => cell.state === "changed").map((cell) => cell.figures[which]));
  const maps = grids.map(({ stem, layers, rows }) => {
    const view = (name) => (cell, at) =>
      cell && {
        state: stateOf(cell),
        value: cell.figures[which],
        label: `${stem}${layers[at]} ${name}: ${cell.state === "changed" ? write(cell.figures[which]) : cell.state}${cell.tensors > 1 ? ` (worst of ${cell.tensors})` : ""}`,
        onclick: (event) => choose(tensors[cell.worst], event.target),
      };
    return heatmap(layers[0] ? `${stem}N` : "outside layers", layers, rows.map(([name, row]) => [name, row.map(view(name))]), scale);
  });
  heat.replaceChildren(el("div", { class: "controls" }, legend(scale, write, new Set(cells.map(stateOf)))), ...maps);
}

// The table

const COLUMNS = [["tensors", "name"], ["status", "state"], ["rel L2", "rel"], ["max |Δ|", "maxAbs"], ["changed", "share"], ["params", "size"]];
const view = { key: null, descending: true, text: "", state: null, limit: PAGE };
const body = el("tbody");
const footer = el("p", { class: "faint", role: "status" });
const collator = new Intl.Collator("en", { numeric: true });

function order(a, b) {
  const [x, y] = [a[view.key] ?? -1, b[view.key] ?? -1];
  return (typeof x === "string" ? collator.compare(x, y) : x - y) * (view.descending ? -1 : 1);
}

function summarize(family, members) {
  const most = (key) => members.reduce((held, tensor) => (tensor[key] > (held ?? -1) ? tensor[key] : held), null);
  const size = members[0].size * (members.length === family.members.length ? family.total : members.length);
  return { ...members[0], family, members, name: members.length > 1 ? family.name : members[0].name, size, rel: most("rel"), maxAbs: most("maxAbs"), share: most("share") };
}

function tableRow(item, button, kind) {
  const cells = [percent(item.rel), figure(item.maxAbs), percent(item.share), count(item.size)];
  const state = el("td", { class: item.failed || item.state === "nonfinite" ? "bad" : null }, `${item.failed ? "✗ " : ""}${item.state}`);
  return el("tr", { class: kind }, el("td", {}, button), state, cells.map((text) => el("td", {}, text)));
}

function tensorRow(tensor, kind = "") {
  const button = el("button", { class: "plain name", onclick: () => choose(tensor, button.closest("tr")) }, tensor.name);
  return tableRow(tensor, button, `${kind} ${tensor === chosen ? "chosen" : ""}`);
}

function familyRows(item) {
  const { family, members } = item;
  if (members.length === 1) return [tensorRow(members[0])];
  const unfold = (open) => () => {
    family.open = open;
    drawTable();
    body.querySelector(`[data-family="${members[0].family}"]`).focus({ preventScroll: true });
  };
  const attributes = { class: "plain name", "aria-expanded": family.open > 0, "data-family": members[0].family, onclick: unfold(family.open ? 0 : PAGE) };
  const label = members.length < family.total ? `${count(members.length)} of ${count(family.total)}` : count(family.total);
  const shown = family.open ? members.toSorted(view.key ? order : (a, b) => collator.compare(a.name, b.name)).slice(0, family.open) : [];
  const more = el("button", { class: "more", onclick: unfold(family.open + PAGE) }, `Show more of the other ${count(members.length - shown.length)}`);
  return [
    tableRow(item, [el("button", attributes, family.name), el("span", { class: "faint" }, ` × ${label}`)]),
    ...shown.map((tensor) => tensorRow(tensor, "member")),
    family.open && members.length > family.open && el("tr", { class: "member" }, el("td", { colspan: COLUMNS.length }, more)),
  ].filter(Boolean);
}

function drawTable() {
  const isWanted = (tensor) => !view.state || tensor.state === view.state || (view.state === "failed" && tensor.failed);
  const items = families.flatMap((family) => {
    const whole = family.name.toLowerCase().includes(view.text);
    const members = family.members.filter((tensor) => isWanted(tensor) && (whole || tensor.name.toLowerCase().includes(view.text)));
    return members.length ? [summarize(family, members)] : [];
  });
  if (view.key) items.sort(order);
  body.replaceChildren(...items.slice(0, view.limit).flatMap(familyRows));
  const matching = items.reduce((sum, item) => sum + item.members.length, 0);
  const leftOut = story.total - tensors.length;
  const more = items.length > view.limit && el("button", { class: "more", onclick: () => update({ limit: view.limit + PAGE }) }, "Show more rows");
  const lost = leftOut ? `; the ${count(leftOut)} least notable were left out for the page's size, and are in the JSON report` : "";
  footer.replaceChildren(`${count(matching)} of ${count(story.total)} tensors${lost}. `, more || "");
}

function update(changes) {
  Object.assign(view, { limit: PAGE }, changes);
  drawTable();
}

function table() {
  const heads = COLUMNS.map(([title, key], at) => {
    const onclick = () => {
      update({ key, descending: view.key === key ? !view.descending : at > 1 });
      for (const head of heads) head.removeAttribute("aria-sort");
      heads[at].setAttribute("aria-sort", view.descending ? "descending" : "ascending");
    };
    return el("th", { scope: "col" }, el("button", { class: "plain", onclick }, title));
  });
  const states = ["all", ...new Set(tensors.flatMap((tensor) => (tensor.failed ? ["failed", tensor.state] : tensor.state)))];
  const search = el("input", { type: "search", placeholder: "part of a name", oninput: () => update({ text: search.value.trim().toLowerCase() }) });
  return [
    el("div", { class: "controls" }, el("label", {}, "Filter ", search), choice("Status", states, (at) => update({ state: at ? states[at] : null }))),
    el("div", { class: "scroll" }, el("table", { class: "data wide", id: "tensors" }, el("thead", {}, el("tr", {}, heads)), body)),
    footer,
  ];
}

// The page

const title = story.gated ? story.headline : story.passed ? `Same. ${story.headline}` : "The checkpoints differ";
document.title = `stdiff: ${title}`;
show(
  el(
    "header",
    { class: story.passed ? "pass" : story.gated ? "fail" : null },
    el("h1", {}, title),
    el("p", {}, story.tally),
    story.inputs.map(([source, size], at) => el("p", { class: "faint" }, at ? "after " : "before ", el("code", {}, source), ` · ${size}`)),
  ),
  list("Violations", story.violations),
  list("Findings", story.findings),
  list("Structure", story.structure, story.structure.rows.length > 8),
  el(
    "div",
    { class: "split" },
    el(
      "div",
      {},
      el("h2", {}, "Drift by layer"),
      el("div", { class: "controls" }, choice("Figure", FIGURES.map(([name]) => name), drawHeatmaps)),
      heat,
      story.unmapped ? el("p", { class: "faint" }, `${count(story.unmapped)} more tensors have no room in the heatmap.`) : null,
      el("h2", {}, "Tensors"),
      table(),
    ),
    panel,
  ),
  list("Metadata", story.metadata, true),
  list("Notes", story.notes, true),
);
drawHeatmaps(0);
choose(tensors.find((tensor) => tensor.changed > 0) ?? tensors[0]);
drawTable();
