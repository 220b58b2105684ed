import type { Page } from "playwright-core";

/** Of gzipped JavaScript, in each language. */
export const FIRST_PAGE_LIMIT_KB = 250;

/** Give it to `addInitScript`. It marks the moment at which the home page has its message field. */
export function markReady(): void {
  const observer = new MutationObserver(() => {
    if (!document.querySelector("textarea")) return;
    performance.mark("ready");
    observer.disconnect();
  });
  observer.observe(document, { childList: true, subtree: true });
}

/** In kB as the server compressed them: the scripts asked for before the home page was there, and after. */
export async function weighScripts(page: Page): Promise<{ needed: number; ahead: number }> {
  return page.evaluate(() => {
    const [ready] = performance.getEntriesByName("ready");
    if (!ready) throw new Error("The home page did not appear.");

    const weights = { needed: 0, ahead: 0 };
    for (const { name, startTime, encodedBodySize } of performance.getEntriesByType(
      "resource",
    ) as PerformanceResourceTiming[]) {
      if (name.endsWith(".js")) weights[startTime < ready.startTime ? "needed" : "ahead"] += encodedBodySize / 1000;
    }
    return weights;
  });
}
