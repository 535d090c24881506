// The page of one comparison: its verdict, its heatmaps and the chosen tensor.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { statSync } from "node:fs";
import { test } from "node:test";
import { HOSTILE, SIDE, fourLayers, numbered, writeCheckpoint } from "./checkpoints.mjs";
import { REPORT_PATH, cutOffTexts, inFolder, isFirefox, openReport, runInShell, tableNames } from "./reports.mjs";

const PAIR = ["before", "after"];
const GATED_PAIR = [...PAIR, "--max-rel-l2", "0.25"];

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
writeCheckpoint(inFolder("ones"), fourLayers(() => 1));
writeCheckpoint(inFolder("near-ones"), fourLayers(() => 1.01));

const deepName = (layer) => `model.language_model.layers.${layer}.post_attention_layernorm.weight`;
writeCheckpoint(inFolder("deep-before"), numbered(80, deepName, () => 1));
writeCheckpoint(inFolder("deep-after"), numbered(80, deepName, (layer) => 1 + layer / 100));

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

/** The tooltips of the parts of one of the chosen tensor's pictures. */
function tooltips(page, picture) {
  return page.getByLabel(picture).locator("title").allTextContents();
}

test("the verdict comes first", async (context) => {
  const page = await openReport(context, GATED_PAIR);
  assert.match(await page.locator("h1").textContent(), /^FAIL/);
});

test("a pass by structure says that no values were read", async (context) => {
  const page = await openReport(context, ["ones", "near-ones", "--structure-only"]);
  assert.match(await page.locator("h1").textContent(), /^PASS.*no values were read$/);
});

test("a pass states its limits", async (context) => {
  const page = await openReport(context, ["ones", "near-ones", "--max-rel-l2", "0.05"]);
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
  assert.equal(await page.getByLabel("h.1 mlp: 2.00", { exact: true }).count(), 1);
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
  assert.deepEqual(filled, ["32 rose by 2.00 to 4.00"]);
});

test("nothing is cut off on a phone", async (context) => {
  const viewport = { width: 360, height: 700 };
  const page = await openReport(context, ["deep-before", "deep-after", "--max-rel-l2", "0.01"], { viewport });
  assert.deepEqual(await cutOffTexts(page), []);
  await page.getByLabel("layers.40 ").click();
  assert.equal(await page.locator("aside h2").textContent(), deepName(40));
});

test("every layer of a deep model is in sight on a desktop", async (context) => {
  const page = await openReport(context, ["deep-before", "deep-after"], { viewport: { width: 1100, height: 700 } });
  const last = await page.getByLabel("layers.79 ").boundingBox();
  const panel = await page.locator("aside").boundingBox();
  assert.ok(last.width > 2 && last.x + last.width < panel.x, JSON.stringify(last));
});

test("a tensor that grew from zeros does not hide in its cell", async (context) => {
  writeCheckpoint(inFolder("zeros-before"), { "h.0.part.0": () => 1, "h.0.part.1": () => 0 });
  writeCheckpoint(inFolder("zeros-after"), { "h.0.part.0": () => 1.01, "h.0.part.1": () => 50 });
  const page = await openReport(context, ["zeros-before", "zeros-after"]);
  await page.getByLabel("h.0 part.*: no figure").click();
  assert.equal(await page.locator("aside h2").textContent(), "h.0.part.1");
});

test("a counter that breaks a limit has no percentage of its own", async (context) => {
  writeCheckpoint(inFolder("count-before"), { "step.count": () => 1 });
  writeCheckpoint(inFolder("count-after"), { "step.count": () => 1000 });
  const page = await openReport(context, ["count-before", "count-after", "--max-rel-l2", "5%"]);
  assert.match(await page.locator("aside .bad").textContent(), /integers that moved by up to 999, limit 5%$/);
});

test("paper gets the heatmap's colours, all its layers, and no blank page", async (context) => {
  if (isFirefox) return context.skip("Playwright cannot have Firefox lay a page out for print");
  const page = await openReport(context, ["deep-before", "deep-after"], { viewport: { width: 700, height: 900 } });
  await page.emulateMedia({ media: "print" });
  assert.deepEqual(await cutOffTexts(page), []);
  const cell = page.locator("button.cell").first();
  assert.equal(await cell.evaluate((button) => getComputedStyle(button).printColorAdjust), "exact");

  const text = spawnSync("pdftotext", ["-", "-"], { input: await page.pdf(), encoding: "utf8" }).stdout;
  const sheets = text.split("\f").slice(0, -1);
  assert.match(sheets[0], /^FAIL.*Drift by layer/s);
  assert.deepEqual(sheets.filter((sheet) => sheet.trim() === ""), []);
});

test("the page follows a dark theme", async (context) => {
  if (isFirefox) return context.skip("Playwright cannot set Firefox's theme");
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

test("a cell leads to the tensor that is worst by the chosen figure", async (context) => {
  writeCheckpoint(inFolder("sizes-before"), { "h.0.part.0": () => 1, "h.0.part.1": () => 100 });
  writeCheckpoint(inFolder("sizes-after"), { "h.0.part.0": () => 2, "h.0.part.1": () => 110 });
  const page = await openReport(context, ["sizes-before", "sizes-after"]);
  await page.getByLabel("Figure").selectOption("max |Δ|");
  await page.getByLabel("h.0 part.*").click();
  assert.equal(await page.locator("aside h2").textContent(), "h.0.part.1");
});

test("the worst tensor is in the heatmap, however many have no layer", async (context) => {
  const name = (index) => `part_${String(index).padStart(3, "0")}`;
  writeCheckpoint(inFolder("flat-before"), numbered(100, name, () => 1));
  writeCheckpoint(inFolder("flat-after"), numbered(100, name, (index) => 1 + index / 100));
  const page = await openReport(context, ["flat-before", "flat-after"]);
  assert.equal(await page.getByLabel("part_099: 99.0%").count(), 1);
  assert.equal(await page.getByText("60 less notable tensors have no room").count(), 1);
});

test("one damaged expert has a cell of its own", async (context) => {
  const name = (index) => `h.${Math.floor(index / 8)}.experts.${index % 8}.w`;
  writeCheckpoint(inFolder("moe-before"), numbered(32, name, () => 1));
  writeCheckpoint(inFolder("moe-after"), numbered(32, name, (index) => (index === 21 ? 2 : 1.01)));
  const page = await openReport(context, ["moe-before", "moe-after"]);
  await page.getByLabel("h.0 expert 0: 1.00%").click();
  await page.getByLabel("h.2 expert 5: 100%").click();
  assert.equal(await page.locator("aside h2").textContent(), "h.2.experts.5.w");
});

test("a tensor that failed shows the limit and the value found", async (context) => {
  const page = await openReport(context, GATED_PAIR);
  await page.getByLabel("h.3 attn").click();
  assert.match(await page.locator("aside .bad").textContent(), /max-rel-l2: .*30%.*25%/);
});

test("a layer that moved says where it came from", async (context) => {
  const distinct = (layer, module, position) => Math.sin(layer * 7 + module.length + position * (layer + 1));
  const swapped = (layer, module, position) => distinct([0, 2, 1, 3][layer], module, position);
  writeCheckpoint(inFolder("in-order"), fourLayers(distinct));
  writeCheckpoint(inFolder("swapped"), fourLayers(swapped));
  const page = await openReport(context, ["in-order", "swapped", "--explain"]);
  await page.getByLabel("h.1 mlp").click();
  assert.match(await page.locator("aside").textContent(), /holds what was h\.2\.mlp in BEFORE/);
});

test("a tensor's command runs in a shell, whatever its name", async (context) => {
  const name = "-it's $(a) name";
  writeCheckpoint(inFolder("odd before"), { [name]: () => 1 });
  writeCheckpoint(inFolder("odd after"), { [name]: () => 2 });
  const page = await openReport(context, ["odd before", "odd after"]);
  const command = await page.locator("aside .command").textContent();
  assert.ok(runInShell(command).includes(name), command);
});
