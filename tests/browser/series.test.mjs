// The page of a run.

import assert from "node:assert/strict";
import { test } from "node:test";
import { fourLayers, writeCheckpoint } from "./checkpoints.mjs";
import { cutOffTexts, inFolder, openReport } from "./reports.mjs";

/** Writes `checkpoint-0`, `checkpoint-100` and so on, each with the tensors of one of `steps`. */
function writeRun(folder, steps) {
  for (const [index, tensors] of steps.entries()) {
    writeCheckpoint(inFolder(`${folder}/checkpoint-${index * 100}/model.safetensors`), tensors);
  }
}

const allAt = (value) => fourLayers(() => value);

writeRun("spike", [1, 1.01, 1.5, 1.51].map(allAt));
const GATED_RUN = ["series", "spike", "--max-rel-l2", "0.1"];

function stepCells(page, label) {
  return page.locator("#steps tr", { hasText: label }).locator("td").allTextContents();
}

test("a series fails at its spike", async (context) => {
  const page = await openReport(context, GATED_RUN);
  assert.equal(await page.locator("h1").textContent(), "FAIL: 1 of 3 steps, first at checkpoint-200");
});

test("a series has a curve for each family", async (context) => {
  const page = await openReport(context, GATED_RUN);
  assert.equal(await page.locator("path.curve").count(), 2);
});

test("the heatmap reads out a cell's drift from the first checkpoint", async (context) => {
  const page = await openReport(context, GATED_RUN);
  await page.getByLabel("Relative L2").selectOption("from the first checkpoint");
  await page.getByLabel("h.2 at checkpoint-300").click();
  assert.equal(await page.getByRole("status").textContent(), "h.2 at checkpoint-300: 51.0%");
});

test("biases that grow from zero do not hide a spike", async (context) => {
  const steps = [1, 1.01, 1.3, 1.31].map((weight, step) => ({
    "h.0.weight": () => weight,
    "h.0.bias": () => step / 1000,
  }));
  writeRun("biased", steps);
  const page = await openReport(context, ["series", "biased"]);
  assert.equal((await stepCells(page, "checkpoint-200"))[3], "h.*.weight");
  const axis = await page.locator(".chart > text").allTextContents();
  assert.ok(axis.includes("28.7%"), axis);
});

test("a checkpoint of NaN is the break, and has no drift", async (context) => {
  writeRun("diverged", [1, 1.01, NaN, NaN].map(allAt));
  const page = await openReport(context, ["series", "diverged"]);
  assert.match(await page.locator("h1").textContent(), /NaN or infinity at checkpoint-200$/);
  assert.equal(await page.locator("path.break").count(), 1);
  for (const label of ["checkpoint-200", "checkpoint-300"]) {
    assert.deepEqual((await stepCells(page, label)).slice(1, 3), ["NaN/inf", "NaN/inf"]);
  }
  assert.equal(await page.locator("button.cell.nonfinite").count(), 8);
});

test("checkpoints out of order get a warning", async (context) => {
  const page = await openReport(context, ["series", "spike/checkpoint-200", "spike/checkpoint-100"]);
  assert.equal(await page.getByText("not in natural order").count(), 1);
});

test("a long run names its folder and its steps, and fits a phone", async (context) => {
  writeRun("long", Array.from({ length: 30 }, (_, step) => allAt(1 + step / 100)));
  const page = await openReport(context, ["series", "long"], { viewport: { width: 360, height: 700 } });
  assert.equal(await page.locator("header code").textContent(), "long");
  const titles = await page.locator(".heat thead th").allTextContents();
  assert.deepEqual(titles.slice(0, 3), ["step", "100", "200"]);
  assert.deepEqual(await cutOffTexts(page), []);
});
