import { setTimeout as delay } from "node:timers/promises";
import type { BrowserContext, Locator, Page, Request } from "playwright-core";
import type { Action, Look, View } from "./exchange.ts";

const ACTION_TIMEOUT_MS = 10_000;
const LOAD_TIMEOUT_MS = 30_000;
/** After an action, a page is looked at once it has asked for nothing for so long, or after the longer time. */
const SETTLING_MS = { quiet: 200, most: 3000 };
const HEIGHT = 800;
const MAX_CONSOLE_LINES = 200;
const MAX_STACK_LINES = 5;
const MAX_NEWS = 20;
const MAX_LINE_CHARS = 1000;

const REF = /^\[?(?:ref=)?((?:f\d+)?e\d+)\]?$/;
/** They stay open for as long as the page does. */
const STREAMS = ["eventsource", "websocket", "media"];

/** The pages of one browser. The newest is the one that is acted on, as a person would see it. */
export class Tabs {
  readonly #context: BrowserContext;
  readonly #loading = new Set<Request>();
  #console: string[] = [];
  #news: string[] = [];
  #busyAt = 0;
  #width = 1280;

  constructor(context: BrowserContext) {
    this.#context = context;
    context.setDefaultTimeout(ACTION_TIMEOUT_MS);

    context.on("console", (message) => {
      const { url, line } = message.location();
      // A failed request is reported with its address, below.
      if (message.text().startsWith("Failed to load resource:")) return;
      this.#note(`${message.type()}: ${message.text()}${url && ` (${url}:${line + 1})`}`, message.type() === "error");
    });
    context.on("weberror", (event) => {
      const { stack, message } = event.error();
      this.#note(`Uncaught ${(stack || message).split("\n").slice(0, MAX_STACK_LINES).join("\n")}`);
    });
    context.on("dialog", (dialog) => {
      this.#note(`A dialog (${dialog.type()}) was accepted: ${dialog.message()}`);
      dialog.accept(dialog.defaultValue()).catch(() => {});
    });
    context.on("page", (page) => {
      page.on("download", (download) => this.#note(`${download.url()} is a download, and was not saved.`));
    });

    context.on("request", (request) => {
      this.#busyAt = performance.now();
      if (!STREAMS.includes(request.resourceType())) this.#loading.add(request);
    });
    context.on("response", (response) => {
      if (response.status() >= 400) this.#noteFailure(response.request(), `status ${response.status()}`);
    });
    context.on("requestfinished", (request) => this.#finish(request));
    context.on("requestfailed", (request) => {
      this.#finish(request);
      const cause = request.failure()?.errorText ?? "";
      if (cause !== "net::ERR_ABORTED") this.#noteFailure(request, cause);
    });
  }

  async act(action: Action): Promise<void> {
    await this.#perform(action);
    // A page that never finishes loading is shown as far as it has come.
    await (await this.#page()).waitForLoadState().catch(() => {});

    this.#busyAt = performance.now();
    const end = this.#busyAt + SETTLING_MS.most;
    while (
      performance.now() < end &&
      (this.#loading.size > 0 || performance.now() < this.#busyAt + SETTLING_MS.quiet)
    ) {
      await delay(SETTLING_MS.quiet / 4);
    }
    this.#loading.clear();
  }

  async look({ as, target }: Look): Promise<View> {
    const page = await this.#page();
    const subject = target === undefined ? page : await locate(page, target);

    let content = this.#console.join("\n");
    if (as === "snapshot") content = await subject.ariaSnapshot({ mode: "ai" });
    if (as === "screenshot") content = (await subject.screenshot({ animations: "disabled" })).toString("base64");

    const news = this.#news.splice(0);
    return { url: page.url(), title: await page.title(), content, news: as === "console" ? [] : news };
  }

  async #perform(action: Action): Promise<unknown> {
    if (action.action === "resize") this.#width = action.width;
    const page = await this.#page();

    switch (action.action) {
      case "open":
        this.#console = [];
        this.#news = [];
        // Going to the address that is open, with a fragment, would show the page as it was before an edit.
        await page.goto("about:blank");
        return page.goto(action.url, { waitUntil: "commit", timeout: LOAD_TIMEOUT_MS }).catch(async (error) => {
          // Chromium is on its way to an error page, which would cut the next navigation short.
          await page.close();
          throw error;
        });
      case "click":
        return (await locate(page, action.target)).click();
      case "type": {
        const field = await locate(page, action.target, "field");
        const isList = await field.evaluate((element) => element.tagName === "SELECT");
        await (isList ? field.selectOption(action.text) : field.fill(action.text));
        return action.submit && field.press("Enter");
      }
      case "press":
        return (action.target === undefined ? page.keyboard : await locate(page, action.target)).press(action.key);
      case "wait":
        return action.text && page.getByText(action.text).filter({ visible: true }).first().waitFor();
    }
  }

  async #page(): Promise<Page> {
    const page = this.#context.pages().at(-1) ?? (await this.#context.newPage());
    if (page.viewportSize()?.width !== this.#width || page.viewportSize()?.height !== HEIGHT) {
      await page.setViewportSize({ width: this.#width, height: HEIGHT });
    }
    return page;
  }

  #finish(request: Request): void {
    this.#loading.delete(request);
    this.#busyAt = performance.now();
  }

  #noteFailure(request: Request, cause: string): void {
    if (!request.url().endsWith("/favicon.ico")) this.#note(`${request.method()} ${request.url()} failed: ${cause}`);
  }

  #note(text: string, isNews = true): void {
    const line = text.slice(0, MAX_LINE_CHARS).toWellFormed();
    this.#console = [...this.#console, line].slice(-MAX_CONSOLE_LINES);
    if (isNews && this.#news.length < MAX_NEWS && !this.#news.includes(line)) this.#news.push(line);
  }
}

/** The first reading of a target that fits something. If it fits several elements, Playwright refuses and lists them. */
async function locate(page: Page, target: string, kind?: "field"): Promise<Locator> {
  const ref = REF.exec(target)?.[1];
  const exactly = { name: target, exact: true };
  const fields = [page.getByLabel(target, exactly), page.getByPlaceholder(target, exactly)];
  const controls = page.getByRole("button", exactly).or(page.getByRole("link", exactly));
  const readings = ref
    ? [page.locator(`aria-ref=${ref}`)]
    : [...(kind ? fields : [controls, ...fields, page.getByText(target, exactly)]), page.locator(target)];

  for (const reading of readings) {
    // Most text is no valid selector.
    if (await reading.count().catch(() => 0)) return reading;
  }
  throw new Error(`Nothing on the page is "${target}". Take a snapshot, and use one of its refs, such as e5.`);
}
