import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { type Browser, type BrowserContextOptions, chromium, type Page } from "playwright-core";

const PROGRAMS = ["chromium", "chromium-browser", "google-chrome"];
const WAIT_LIMIT_MS = 40_000;

/** Keeps Chromium from calling its makers' services. */
const FLAGS = [
  "--disable-gpu",
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];

/** A test's page is gone before its optimised code would have repaid the compiler. */
const BRIEF_PAGES = "--js-flags=--max-optimized-bytecode-size=0 --no-maglev";

/** Disposing of it fails the test if the page threw, broke its content security policy or asked another origin. */
type TestPage = Page & AsyncDisposable;

interface PageOptions extends BrowserContextOptions {
  /** Runs before the page is loaded. */
  prepare?(page: Page): Promise<unknown>;
}

export type OpenPage = (url: string, options?: PageOptions) => Promise<TestPage>;

let launching: Promise<Browser> | undefined;

/** All the files that a test worker runs share one Chromium, and each page has a fresh context. */
export function shareBrowser(): OpenPage {
  return async (url, options) => {
    launching ??= chromium.launch({ executablePath: findLightest(), args: [...FLAGS, BRIEF_PAGES] });
    return openPage(await launching, url, options);
  };
}

export function launchChromium(): Promise<Browser> {
  return chromium.launch({ executablePath: findChromium(), args: FLAGS });
}

async function openPage(browser: Browser, url: string, { prepare, ...options }: PageOptions = {}): Promise<TestPage> {
  // Without a graphics card, a spinner costs more than the work that it waits for.
  const context = await browser.newContext({
    viewport: { width: 1280, height: 800 },
    reducedMotion: "reduce",
    ...options,
  });
  context.setDefaultTimeout(WAIT_LIMIT_MS);

  const problems: string[] = [];
  context.on("weberror", (event) => problems.push(`The page threw: ${event.error().stack}`));
  context.on("console", (message) => {
    const isFault = message.type() === "error" && /Content Security Policy|^\w*Error\b/.test(message.text());
    if (isFault) problems.push(message.text());
  });
  context.on("request", (request) => {
    if (new URL(request.url()).origin !== new URL(url).origin) problems.push(`The page asked for ${request.url()}`);
  });

  async function dispose(): Promise<void> {
    await context.close();
    if (problems.length > 0) throw new Error(problems.join("\n"));
  }

  const page = await context.newPage();
  await prepare?.(page);
  await page.goto(url);
  return Object.assign(page, { [Symbol.asyncDispose]: dispose });
}

/** Debian's headless shell is the same engine, without a browser window to build round every page. */
function findLightest(): string {
  const whole = findChromium();
  const shell = `${whole}-headless-shell`;
  return existsSync(shell) ? shell : whole;
}

function findChromium(): string {
  const folders = process.env.PATH?.split(delimiter) ?? [];
  const candidates = PROGRAMS.flatMap((program) => folders.map((folder) => join(folder, program)));
  const found = process.env.BELAY_CHROMIUM || candidates.find((path) => existsSync(path));
  if (!found) throw new Error("Chromium was not found. Put it on PATH, or set BELAY_CHROMIUM to its path.");
  return found;
}
