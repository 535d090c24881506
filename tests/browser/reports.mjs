// Runs stdiff in a folder of its own, and opens the page that it writes in Chromium.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { after } from "node:test";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const EXIT_NO_VERDICT = 2;

const stdiff = resolve(process.env.STDIFF);
const folder = mkdtempSync(join(tmpdir(), "stdiff-"));
const executablePath = process.env.CHROMIUM ?? "/usr/bin/chromium";
const browser = await chromium.launch({ executablePath });

after(async () => {
  await browser.close();
  rmSync(folder, { recursive: true });
});

/** The path of a file that stdiff's arguments can give by its name alone. */
export function inFolder(name) {
  return join(folder, name);
}

export const REPORT_PATH = inFolder("report.html");

/** Opens the page that these arguments write, and fails the test on any error, dialog or request. */
export async function openReport(context, args, pageOptions = {}) {
  const run = spawnSync(stdiff, [...args, "-q", "-o", REPORT_PATH], { cwd: folder });
  assert.notEqual(run.status, EXIT_NO_VERDICT, String(run.stderr));

  const url = pathToFileURL(REPORT_PATH).href;
  const page = await browser.newPage(pageOptions);
  const trouble = watchForTrouble(page, url);
  context.after(async () => {
    await page.close();
    assert.deepEqual(trouble, []);
  });
  await page.goto(url);
  return page;
}

/** A list that grows by whatever a page should never do: log, throw, alert, or load anything. */
function watchForTrouble(page, ownUrl) {
  const trouble = [];
  page.on("console", (message) => trouble.push(message.text()));
  page.on("pageerror", (error) => trouble.push(error.message));
  page.on("dialog", (dialog) => trouble.push(dialog.message()));
  page.on("request", (request) => {
    if (request.url() !== ownUrl) trouble.push(request.url());
  });
  return trouble;
}
