// Runs stdiff in a folder of its own, and opens the page that it writes in a browser.
//
// STDIFF names the binary. FIREFOX names that browser, to use in the place of Chromium, or CHROMIUM.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { after } from "node:test";
import { pathToFileURL } from "node:url";
import { chromium, firefox } from "playwright-core";

const EXIT_NO_VERDICT = 2;

const stdiff = resolve(process.env.STDIFF);
const folder = mkdtempSync(join(tmpdir(), "stdiff-"));
export const isFirefox = process.env.FIREFOX !== undefined;
const browser = isFirefox
  ? await firefox.launch({ channel: "moz-firefox", executablePath: process.env.FIREFOX })
  : await chromium.launch({ executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium" });

after(async () => {
  await browser.close();
  rmSync(folder, { recursive: true });
});

/** The path of a file that stdiff's arguments can give by its name alone. */
export function inFolder(name) {
  return join(folder, name);
}

export const REPORT_PATH = inFolder("report.html");

/** What stdiff prints for these arguments. */
export function textReport(args) {
  return spawnSync(stdiff, args, { cwd: folder, encoding: "utf8" }).stdout;
}

/** What a line that the page suggests prints, run by a shell. */
export function runInShell(line) {
  const env = { PATH: `${dirname(stdiff)}:${process.env.PATH}` };
  return spawnSync("sh", ["-c", line], { cwd: folder, encoding: "utf8", env }).stdout;
}

/** The texts of whatever reaches past the right edge of the window. */
export function cutOffTexts(page) {
  return page.evaluate(() => {
    const edge = document.documentElement.clientWidth;
    const parts = [...document.querySelectorAll("main *")].filter((part) => part.checkVisibility());
    return parts.filter((part) => part.getBoundingClientRect().right > edge).map((part) => part.textContent);
  });
}

export function tableNames(page) {
  return page.locator("#tensors tbody button.name").allTextContents();
}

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
