// Measures the built page in Chromium: npm run bench -- page
import { setTimeout as delay } from "node:timers/promises";
import { openHome } from "../src/host/base/home.ts";
import { startApp } from "../src/testkit/app.ts";
import { launchChromium } from "../src/testkit/browser.ts";
import { gate, reply, say } from "../src/testkit/model-server/script.ts";
import { FIRST_PAGE_LIMIT_KB, markReady, weighScripts } from "../src/testkit/page-weight.ts";
import { describeMachine } from "./figures.ts";
import { seedHome } from "./seed.ts";

const MESSAGES = 20_000;
const ROUNDS = 7;
const TYPED = "The quick brown fox jumps over the lazy dog, and then over it again. ".repeat(2);
const KEY_GAP_MS = 60;
const DELTA_GAP_MS = 10;
const MAX_DELTAS = 10_000;

const quantile = (values: number[], share: number): number =>
  values.toSorted((a, b) => a - b)[Math.floor((values.length - 1) * share)] ?? NaN;

function report(name: string, value: number, unit: string, target?: number): void {
  const verdict = target ? `  target under ${target}: ${value < target ? "met" : "MISSED"}` : "";
  console.log(`${name.padEnd(52)}${value.toFixed(0).padStart(5)} ${unit}${verdict}`);
  if (target && !(value < target)) process.exitCode = 1;
}

/** Runs in the page. From a click on the link until a frame with the last message in view has been painted. */
async function timeOpening([id, lastText]: string[]): Promise<number> {
  const isInView = (row: Element): boolean =>
    row.textContent.includes(lastText ?? "") &&
    row.checkVisibility({ visibilityProperty: true }) &&
    row.getBoundingClientRect().bottom < innerHeight;

  const start = performance.now();
  document.querySelector<HTMLElement>(`a[href$="${id}"]`)?.click();
  while (![...document.querySelectorAll("[data-position]")].some(isInView)) await new Promise(requestAnimationFrame);
  await new Promise((resolve) => setTimeout(resolve));
  return performance.now() - start;
}

/** Runs in the page. From each key's own time stamp until the next frame has been painted. */
function watchKeys(): number[] {
  const times: number[] = [];
  addEventListener("keydown", ({ timeStamp }) => {
    requestAnimationFrame(() => setTimeout(() => times.push(performance.now() - timeStamp)));
  });
  return times;
}

const gates = Array.from({ length: MAX_DELTAS }, gate);
const deltas = gates.flatMap((next, index) => [say(index % 30 === 29 ? "**end**.\n\n" : "some words "), next]);

await using app = await startApp({ script: [reply(...deltas)] });
const [id] = await seedHome(openHome(app.env), { messages: MESSAGES, workspace: app.workspace });
if (!id) throw new Error("No conversation was seeded.");

await using browser = await launchChromium();
const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
console.log(`${describeMachine()}, Chromium ${browser.version()}`);

const url = await app.serve();
for (const locale of ["en", "zh-CN"]) {
  await using fresh = await browser.newPage({ locale });
  await fresh.addInitScript(markReady);
  await fresh.goto(url, { waitUntil: "networkidle" });

  const { needed, ahead } = await weighScripts(fresh);
  report(`JavaScript of the first page in ${locale}, gzipped`, needed, "kB", FIRST_PAGE_LIMIT_KB);
  report("Fetched ahead once it is shown, for other pages", ahead, "kB");
}

const openings: number[] = [];
for (let round = 0; round < ROUNDS; round++) {
  await page.goto(app.url, { waitUntil: "networkidle" });
  await page.locator(`a[href$="${id}"]`).first().waitFor();
  openings.push(await page.evaluate(timeOpening, [id, `(#${MESSAGES - 1})`]));
}
report(`Opening ${MESSAGES} messages, median of ${ROUNDS}`, quantile(openings, 0.5), "ms", 300);

const field = page.getByRole("textbox", { name: "Message" });
await field.fill("Go on");
await field.press("Enter");
await page.getByText("some words").waitFor({ timeout: 120_000 });

const streaming = setInterval(() => gates.shift()?.release(), DELTA_GAP_MS);
const watched = await page.evaluateHandle(watchKeys);
await field.pressSequentially(TYPED, { delay: KEY_GAP_MS, timeout: 0 });
await delay(KEY_GAP_MS);
const keys = await watched.jsonValue();
clearInterval(streaming);

const paragraphs = await page.locator("[data-position=left] strong").count();
if (gates.length === 0 || paragraphs < 2) throw new Error("The reply did not stream while the keys were typed.");
report(`A keystroke's paint while streaming, median of ${keys.length}`, quantile(keys, 0.5), "ms");
report("The same, 95th percentile", quantile(keys, 0.95), "ms", 50);
