// The HTML reports, in Chromium. STDIFF names the binary, and CHROMIUM the browser.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { after, test } from "node:test";
import { chromium } from "playwright-core";

const HOSTILE = "</script><img src=x onerror=alert(1)>";
const folder = mkdtempSync(join(tmpdir(), "stdiff-"));
const browser = await chromium.launch({ executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium" });
after(() => browser.close().then(() => rmSync(folder, { recursive: true })));

/** Writes F32 matrices of `side` by `side`, each given as a function of an element's position. */
function save(name, tensors, side = 32) {
  const size = side * side * 4;
  const entries = Object.keys(tensors).map((key, at) => [key, { dtype: "F32", shape: [side, side], data_offsets: [at * size, (at + 1) * size] }]);
  const header = Buffer.from(JSON.stringify({ __metadata__: { [HOSTILE]: name }, ...Object.fromEntries(entries) }));
  const data = Object.values(tensors).map((value) => Buffer.from(Float32Array.from({ length: side * side }, (_, at) => value(at)).buffer));
  writeFileSync(join(folder, name), Buffer.concat([Buffer.from(BigUint64Array.of(BigInt(header.length)).buffer), header, ...data]));
}

const layers = (value) =>
  Object.fromEntries([0, 1, 2, 3].flatMap((layer) => ["attn", "mlp"].map((module) => [`h.${layer}.${module}`, (at) => value(layer, module, at)])));

/** Opens the page that these arguments write, and fails the test on any error, dialog or request. */
async function open(context, args, options = {}) {
  const { status, stderr } = spawnSync(resolve(process.env.STDIFF), [...args, "-q", "-o", "report.html"], { cwd: folder });
  assert.notEqual(status, 2, String(stderr));
  const [page, url, trouble] = [await browser.newPage(options), `file://${folder}/report.html`, []];
  page.on("console", (message) => trouble.push(message.text()));
  page.on("pageerror", (error) => trouble.push(error.message));
  page.on("dialog", (dialog) => trouble.push(dialog.message()));
  page.on("request", (request) => request.url() !== url && trouble.push(request.url()));
  context.after(() => page.close().then(() => assert.deepEqual(trouble, [])));
  await page.goto(url);
  return page;
}

const names = (page) => page.locator("#tensors tbody button.name").allTextContents();
const change = (layer, module, at) => {
  if (module === "attn") return 1 + 0.1 * layer;
  if (layer === 3) return at === 0 ? NaN : 1;
  return layer === 1 && at >> 5 === 31 ? 3 : 1;
};
save("a", { ...layers(() => 1), [HOSTILE]: () => 1, gone: () => 5 });
save("b", { ...layers(change), [HOSTILE]: () => 1.01, new: () => 6 });

test("the verdict comes first, and every state has its own mark", async (context) => {
  const page = await open(context, ["a", "b", "--max-rel-l2", "0.25"]);
  assert.match(await page.locator("h1").textContent(), /^FAIL/);
  assert.deepEqual((await page.locator("button.cell").allTextContents()).join(""), "··" + "·!" + "−+");
  await page.getByLabel("Figure").selectOption("max |Δ|");
  assert.equal(await page.getByLabel("h.1 mlp: 2", { exact: true }).count(), 1);
  assert.equal(await page.locator("img").count(), 0);
  assert.ok((await names(page)).includes(HOSTILE));
});

test("the table sorts, filters and unfolds", async (context) => {
  const page = await open(context, ["a", "b"]);
  await page.getByLabel("Status").selectOption("changed");
  await page.getByRole("button", { name: "max |Δ|" }).click();
  assert.deepEqual(await names(page), ["h.1.mlp", "h.[1-3].attn", HOSTILE]);
  await page.getByRole("button", { name: "max |Δ|" }).click();
  await page.getByLabel("Filter").fill("ATTN");
  await page.getByRole("button", { name: "h.[1-3].attn" }).click();
  assert.deepEqual(await names(page), ["h.[1-3].attn", "h.1.attn", "h.2.attn", "h.3.attn"]);
});

test("the keyboard chooses a tensor, whose map shows the one changed row", async (context) => {
  const page = await open(context, ["a", "b"]);
  await page.getByLabel("Figure").focus();
  for (const key of ["Tab", "ArrowRight", "ArrowDown", "Enter"]) await page.keyboard.press(key);
  assert.equal(await page.locator("aside h2").textContent(), "h.1.mlp");
  const cells = await page.getByLabel("Map of the differences").locator("title").allTextContents();
  assert.deepEqual([...new Set(cells.filter((cell) => cell.endsWith(": changed")).map((cell) => cell.split(",")[0]))], ["rows 30–31"]);
  const bars = await page.getByLabel("Histogram of the differences").locator("title").allTextContents();
  assert.deepEqual(bars.filter((bar) => !bar.startsWith("0 ")), ["32 rose by 2 to 4"]);
});

test("a phone in the dark needs no sideways scrolling", async (context) => {
  const page = await open(context, ["a", "b"], { viewport: { width: 360, height: 700 }, colorScheme: "dark" });
  const seen = await page.evaluate(() => [document.documentElement.scrollWidth, getComputedStyle(document.body).backgroundColor]);
  assert.deepEqual(seen, [360, "rgb(20, 23, 28)"]);
});

test("100,000 tensors stay under 15 MB, and what is left out is counted", async (context) => {
  const keys = Array.from({ length: 100_000 }, (_, at) => `model.layers.${Math.floor(at / 1000)}.mlp.experts.${at % 1000}.down_proj.weight`);
  for (const name of ["many-a", "many-b"]) save(name, Object.fromEntries(keys.map((key, n) => [key, (at) => Math.sin(n + at + name.charCodeAt(5))])), 4);
  const page = await open(context, ["many-a", "many-b"]);
  assert.ok(statSync(join(folder, "report.html")).size < 15e6);
  const [shown, leftOut] = (await page.getByRole("status").textContent()).replaceAll(",", "").match(/(\d+) of 100000 tensors; the (\d+)/).slice(1);
  assert.equal(Number(shown) + Number(leftOut), 100_000);
});

test("a series shows its spike", async (context) => {
  [1, 1.01, 1.5, 1.51].forEach((value, step) => save(`step-${step}`, layers(() => value)));
  const page = await open(context, ["series", "step-0", "step-1", "step-2", "step-3", "--max-rel-l2", "0.1"]);
  assert.equal(await page.locator("h1").textContent(), "FAIL: 1 of 3 steps, first at step-2");
  assert.equal(await page.locator("path.curve").count(), 2);
  await page.getByLabel("Relative L2").selectOption("from the first checkpoint");
  await page.getByLabel("h.2 at step-3").click();
  assert.equal(await page.getByRole("status").textContent(), "h.2 at step-3: 51%");
});
