// Checks a page of `report --html` in Chromium.
// Usage: node check-page.mjs DIRECTORY_WITH_PLAYWRIGHT PAGE

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { createRequire } from "node:module";
import { join } from "node:path";
import process from "node:process";
import { pathToFileURL } from "node:url";

const [toolsDirectory, pagePath] = process.argv.slice(2);
const { chromium } = createRequire(join(toolsDirectory, "package.json"))("playwright-core");
const executablePath = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
const browser = await chromium.launch({ executablePath });
try {
  const page = await browser.newPage({ colorScheme: "light" });
  page.setDefaultTimeout(300_000);
  const url = pathToFileURL(pagePath).href;
  const unexpectedEvents = [];
  page.on("request", (request) => request.url() === url || unexpectedEvents.push(request.url()));
  page.on("console", (message) => unexpectedEvents.push(message.text()));
  await page.goto(url);
  assert.match(await page.locator("h1").innerText(), /<script>alert\(2\)<\/script>/);
  assert.equal(await page.locator("img, script").count(), 0);

  const readBackground = () => page.evaluate("getComputedStyle(document.body).backgroundColor");
  const lightBackground = await readBackground();
  await page.emulateMedia({ colorScheme: "dark" });
  assert.notEqual(await readBackground(), lightBackground);

  // The first two tab stops are the link to the diff and the theme.
  await page.keyboard.press("Tab");
  await page.keyboard.press("Tab");
  await page.keyboard.press("ArrowRight");
  assert.equal(await readBackground(), lightBackground);
  await page.keyboard.press("Shift+Tab");
  await page.keyboard.press("Enter");
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  assert.equal(await page.locator("#file-0").getAttribute("open"), null);

  await page.setViewportSize({ width: 360, height: 740 });
  await page.locator("#file-400").scrollIntoViewIfNeeded();
  assert.equal(await page.evaluate("document.documentElement.scrollWidth"), 360);
  assert.deepEqual(unexpectedEvents, []);
} finally {
  await browser.close();
}
