// The HTML reports, in Chromium. STDIFF names the binary, and CHROMIUM the browser.

import assert from "node:assert/strict";
import { statSync } from "node:fs";
import { test } from "node:test";
import { HOSTILE, SIDE, fourLayers, writeCheckpoint } from "./checkpoints.mjs";
import { REPORT_PATH, inFolder, openReport } from "./reports.mjs";

const PAIR = ["before", "after"];
const GATED_PAIR = [...PAIR, "--max-rel-l2", "0.25"];
const GATED_RUN = ["series", "step-0", "step-1", "step-2", "step-3", "--max-rel-l2", "0.1"];

/** From all ones: `attn` grows by layer, `h.1.mlp` in its last row, and `h.3.mlp` gets a NaN. */
function tuned(layer, module, position) {
  const row = Math.floor(position / SIDE);
  if (module === "attn") return 1 + 0.1 * layer;
  if (layer === 1 && row === SIDE - 1) return 3;
  if (layer === 3 && position === 0) return NaN;
  return 1;
}

writeCheckpoint(inFolder("before"), { ...fourLayers(() => 1), [HOSTILE]: () => 1, gone: () => 5 });
writeCheckpoint(inFolder("after"), { ...fourLayers(tuned), [HOSTILE]: () => 1.01, new: () => 6 });
for (const [step, value] of [1, 1.01, 1.5, 1.51].entries()) {
  writeCheckpoint(inFolder(`step-${step}`), fourLayers(() => value));
}

/** 100 layers of 1,000 small experts, whose values all depend on `seed`. */
function writeManyTensors(name, seed) {
  const tensors = {};
  for (let index = 0; index < 100_000; index++) {
    const layer = Math.floor(index / 1000);
    const expert = index % 1000;
    const key = `model.layers.${layer}.mlp.experts.${expert}.down_proj.weight`;
    tensors[key] = (position) => Math.sin(seed + index + position);
  }
  writeCheckpoint(inFolder(name), tensors, 4);
}

function tableNames(page) {
  return page.locator("#tensors tbody button.name").allTextContents();
}

/** The tooltips of the parts of one of the chosen tensor's pictures. */
function tooltips(page, picture) {
  return page.getByLabel(picture).locator("title").allTextContents();
}

test("the verdict comes first", async (context) => {
  const page = await openReport(context, GATED_PAIR);
  assert.match(await page.locator("h1").textContent(), /^FAIL/);
});

test("a pass by structure says that no values were read", async (context) => {
  const page = await openReport(context, ["step-0", "step-1", "--structure-only"]);
  assert.match(await page.locator("h1").textContent(), /^PASS.*no values were read$/);
});

test("a pass states its limits", async (context) => {
  const page = await openReport(context, ["step-0", "step-1", "--max-rel-l2", "0.05"]);
  assert.equal(await page.getByText("limits: max-rel-l2 5%").count(), 1);
});

test("every state has its own mark in the heatmap", async (context) => {
  const page = await openReport(context, GATED_PAIR);
  const cells = await page.locator("button.cell").allTextContents();
  // The cells of changed tensors have a colour, and no mark.
  const marks = cells.filter((text) => text !== "");
  assert.deepEqual(marks, ["·", "·", "·", "!", "−", "+"]);
});

test("the heatmap shows the figure that is chosen", async (context) => {
  const page = await openReport(context, GATED_PAIR);
  await page.getByLabel("Figure").selectOption("max |Δ|");
  assert.equal(await page.getByLabel("h.1 mlp: 2", { exact: true }).count(), 1);
});

test("a name that looks like markup stays text", async (context) => {
  const page = await openReport(context, GATED_PAIR);
  assert.equal(await page.locator("img").count(), 0);
  assert.ok((await tableNames(page)).includes(HOSTILE));
});

test("the table filters by status, and sorts with the highest figure first", async (context) => {
  const page = await openReport(context, PAIR);
  await page.getByLabel("Status").selectOption("changed");
  await page.getByRole("button", { name: "max |Δ|" }).click();
  assert.deepEqual(await tableNames(page), ["h.1.mlp", "h.[1-3].attn", HOSTILE]);
});

test("a family is found in any case, and unfolds in the table's order", async (context) => {
  const page = await openReport(context, PAIR);
  await page.getByLabel("Status").selectOption("changed");
  // The second click puts the lowest figure first.
  await page.getByRole("button", { name: "max |Δ|" }).click({ clickCount: 2 });
  await page.getByLabel("Filter").fill("ATTN");
  await page.getByRole("button", { name: "h.[1-3].attn" }).click();
  assert.deepEqual(await tableNames(page), ["h.[1-3].attn", "h.1.attn", "h.2.attn", "h.3.attn"]);
});

test("the keyboard chooses a tensor in the heatmap", async (context) => {
  const page = await openReport(context, PAIR);
  await page.getByLabel("Figure").focus();
  for (const key of ["Tab", "ArrowRight", "ArrowDown", "Enter"]) {
    await page.keyboard.press(key);
  }
  assert.equal(await page.locator("aside h2").textContent(), "h.1.mlp");
});

test("a tensor's map shows the one changed row", async (context) => {
  const page = await openReport(context, PAIR);
  await page.getByLabel("h.1 mlp").click();
  const cells = await tooltips(page, "Map of the differences");
  const changed = cells.filter((cell) => cell.endsWith(": changed"));
  const rows = new Set(changed.map((cell) => cell.split(",")[0]));
  assert.deepEqual([...rows], ["rows 30–31"]);
});

test("a tensor's histogram counts its differences by size", async (context) => {
  const page = await openReport(context, PAIR);
  await page.getByLabel("h.1 mlp").click();
  const bars = await tooltips(page, "Histogram of the differences");
  const filled = bars.filter((bar) => !bar.startsWith("0 "));
  assert.deepEqual(filled, ["32 rose by 2 to 4"]);
});

test("a phone needs no sideways scrolling", async (context) => {
  const viewport = { width: 360, height: 700 };
  const page = await openReport(context, PAIR, { viewport });
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), viewport.width);
});

test("the page follows a dark theme", async (context) => {
  const page = await openReport(context, PAIR, { colorScheme: "dark" });
  const background = await page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  assert.equal(background, "rgb(20, 23, 28)");
});

test("100,000 tensors stay under 15 MB, and what is left out is counted", async (context) => {
  writeManyTensors("many-before", 97);
  writeManyTensors("many-after", 98);
  const page = await openReport(context, ["many-before", "many-after"]);
  assert.ok(statSync(REPORT_PATH).size < 15e6);

  const footer = await page.getByRole("status").textContent();
  const counts = /(?<shown>\d+) of 100000 tensors; the (?<leftOut>\d+)/;
  const { shown, leftOut } = footer.replaceAll(",", "").match(counts).groups;
  assert.equal(Number(shown) + Number(leftOut), 100_000);
});

test("a series fails at its spike", async (context) => {
  const page = await openReport(context, GATED_RUN);
  assert.equal(await page.locator("h1").textContent(), "FAIL: 1 of 3 steps, first at step-2");
});

test("a series has a curve for each family", async (context) => {
  const page = await openReport(context, GATED_RUN);
  assert.equal(await page.locator("path.curve").count(), 2);
});

test("a series' heatmap reads out a cell's drift from the first checkpoint", async (context) => {
  const page = await openReport(context, GATED_RUN);
  await page.getByLabel("Relative L2").selectOption("from the first checkpoint");
  await page.getByLabel("h.2 at step-3").click();
  assert.equal(await page.getByRole("status").textContent(), "h.2 at step-3: 51%");
});
