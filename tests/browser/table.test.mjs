// The table of tensors on the page of one comparison.

import assert from "node:assert/strict";
import { test } from "node:test";
import { numbered, writeCheckpoint } from "./checkpoints.mjs";
import { inFolder, openReport, tableNames, textReport } from "./reports.mjs";

const LAYERS = ["layers-before", "layers-after"];
const layerName = (layer) => `layers.${layer}.w`;
writeCheckpoint(inFolder("layers-before"), numbered(12, layerName, () => 1));
writeCheckpoint(inFolder("layers-after"), numbered(12, layerName, (layer) => 1.01 + layer / 100));

const MANY_FAMILIES = ["flat-before", "flat-after"];
const flatName = (index) => `part_${index}`;
writeCheckpoint(inFolder("flat-before"), numbered(150, flatName, () => 1));
writeCheckpoint(inFolder("flat-after"), numbered(150, flatName, (index) => 1.01 + index / 100));

async function countMatches(page, search) {
  await page.getByLabel("Filter").fill(search);
  return Number.parseInt(await page.getByRole("status").textContent());
}

function scrollPosition(page) {
  return page.evaluate(() => window.scrollY);
}

function focusedText(page) {
  return page.evaluate(() => document.activeElement.textContent);
}

test("the filter takes part of a name, and not of a family's range", async (context) => {
  const page = await openReport(context, LAYERS);
  assert.equal(await countMatches(page, "layers.1"), 3);
  assert.equal(await countMatches(page, "layers.1."), 1);
  assert.equal(await countMatches(page, "0-11"), 0);
});

test("a pattern matches in the filter what it does in --only", async (context) => {
  const page = await openReport(context, LAYERS);
  const patterns = ["layers.[0-11].w", "layers.[1].*", "*.[0-2,11].?", "*.{1,2*,[9-10]}.w", "*1*", "*.?.w"];
  for (const pattern of patterns) {
    const report = JSON.parse(textReport([...LAYERS, "--only", pattern, "--format", "json"]));
    assert.equal(await countMatches(page, pattern), report.tensors.length, pattern);
  }
});

test("a family counts the members that fail", async (context) => {
  const page = await openReport(context, [...LAYERS, "--max-rel-l2", "0.105"]);
  assert.equal(await page.locator("#tensors .bad").textContent(), "✗ 2 of 12 fail");
});

test("renamed and retyped tensors have filters", async (context) => {
  writeCheckpoint(inFolder("kinds-before"), { old: Math.sin, same: () => 2, "step.count": () => 3 });
  writeCheckpoint(inFolder("kinds-after"), { new: Math.sin, same: () => 2, step: () => 3 });
  const page = await openReport(context, ["kinds-before", "kinds-after", "--rename", "step.count=step"]);
  await page.getByLabel("Status").selectOption("retyped");
  assert.deepEqual(await tableNames(page), ["step"]);
  await page.getByLabel("Status").selectOption("renamed");
  assert.deepEqual((await tableNames(page)).toSorted(), ["new", "step"]);
  assert.equal(await countMatches(page, "old"), 1);
});

test("figures are written as in the terminal", async (context) => {
  const pair = ["figures-before", "figures-after"];
  const before = { round: 1, tie: 1, tiny: 1, zero: 0, "step.count": 1 };
  const after = { round: 1.5, tie: 1.3125, tiny: 1 + 2 ** -22, zero: 1e6, "step.count": 1000 };
  for (const [side, values] of [before, after].entries()) {
    const tensors = Object.entries(values).map(([name, value]) => [name, () => value]);
    writeCheckpoint(inFolder(pair[side]), Object.fromEntries(tensors));
  }
  const lines = textReport(pair).split("\n");
  const page = await openReport(context, pair);
  for (const name of Object.keys(before)) {
    const cells = await page.locator("#tensors tr", { hasText: name }).locator("td").allTextContents();
    const [, drift, maxAbs] = lines.find((line) => line.startsWith(`~ ${name} `)).split(/ {2,}/);
    assert.deepEqual(cells.slice(2, 4), [drift, maxAbs], name);
  }
});

test("the controls and the table agree after Back", async (context) => {
  const page = await openReport(context, LAYERS);
  await page.getByLabel("Filter").fill("layers.3");
  await page.getByLabel("Figure").selectOption("max |Δ|");
  // This keeps the page out of the browser's cache of live pages, from which it would return as it was.
  await page.evaluate(() => window.addEventListener("unload", () => {}));
  await page.goto("about:blank");
  await page.goBack();

  const isFiltered = (await page.getByLabel("Filter").inputValue()) !== "";
  assert.match(await page.getByRole("status").textContent(), isFiltered ? /^1 of/ : /^12 of/);
  const isRelative = (await page.getByLabel("Figure").inputValue()) === "relative L2";
  assert.equal((await page.locator(".legend").textContent()).includes("%"), isRelative);
});

test("sorting and filtering by keyboard move neither the focus nor the page", async (context) => {
  const page = await openReport(context, MANY_FAMILIES);
  await page.getByLabel("Filter").evaluate((input) => input.scrollIntoView());
  const position = await scrollPosition(page);

  await page.getByRole("button", { name: "tensors" }).focus();
  await page.keyboard.press("Enter");
  assert.equal(await focusedText(page), "tensors");
  assert.equal(await scrollPosition(page), position);

  await page.getByLabel("Filter").focus();
  await page.keyboard.type("part_77");
  assert.deepEqual(await tableNames(page), ["part_77"]);
  assert.equal(await scrollPosition(page), position);
});

test("more rows take the focus from the button that showed them", async (context) => {
  const page = await openReport(context, MANY_FAMILIES);
  await page.getByRole("button", { name: "Show more rows" }).focus();
  const position = await scrollPosition(page);
  await page.keyboard.press("Enter");
  assert.equal(await focusedText(page), "part_49");
  assert.equal(await scrollPosition(page), position);
});

test("a family keeps the focus as it unfolds and folds", async (context) => {
  const page = await openReport(context, LAYERS, { viewport: { width: 1200, height: 300 } });
  await page.getByRole("button", { name: "layers.[0-11].w" }).focus();
  const position = await scrollPosition(page);
  for (const rows of [13, 1]) {
    await page.keyboard.press("Enter");
    assert.equal((await tableNames(page)).length, rows);
    assert.equal(await focusedText(page), "layers.[0-11].w");
    assert.equal(await scrollPosition(page), position);
  }
});
