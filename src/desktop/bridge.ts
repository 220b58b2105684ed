import { randomUUID } from "node:crypto";
import { z } from "zod";
import { Alert } from "../protocol/alerts.ts";

const PageMessage = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("link"), url: z.url() }),
  z.object({ kind: z.literal("alert"), alert: Alert }),
]);

const OUTSIDE_PROTOCOLS = ["http:", "https:", "mailto:"];

interface BridgeOptions {
  origin: string;
  /** The page's way to send a string out, as an expression. */
  post: string;
  /** Shows one of Belay's own addresses in a new window. */
  openWindow(url: string): void;
  /** Without this, the page shows its notifications itself. */
  alert?(alert: Alert): void;
}

export interface Bridge {
  /** To run in each page before its own code. */
  script: string;
  receive(text: string): void;
}

/** Frames can post too, and a preview shows what an agent wrote. So only messages with the top page's key count. */
export function createBridge({ origin, post, openWindow, alert }: BridgeOptions): Bridge {
  const key = randomUUID();

  const script = `if (window === top && location.origin === ${JSON.stringify(origin)}) {
    const send = (message) => ${post}("${key}" + JSON.stringify(message));
    const follow = (event) => {
      const link = event.target.closest?.("a[href]:not([download])");
      if (!link || event.defaultPrevented || event.button > 1) return;
      const apart = link.target === "_blank" || event.button === 1 || event.ctrlKey || event.metaKey || event.shiftKey;
      if (link.origin === location.origin && !apart) return;
      event.preventDefault();
      send({ kind: "link", url: link.href });
    };
    addEventListener("click", follow);
    addEventListener("auxclick", follow);
    ${alert ? 'window.belayAlert = (alert) => send({ kind: "alert", alert });' : ""}
  }`;

  function receive(text: string): void {
    if (!text.startsWith(key)) return;
    const { data: message } = PageMessage.safeParse(JSON.parse(text.slice(key.length)));
    if (message?.kind === "alert") alert?.(message.alert);
    if (message?.kind !== "link") return;

    const url = new URL(message.url);
    if (!OUTSIDE_PROTOCOLS.includes(url.protocol)) return;
    if (url.origin === origin) openWindow(url.href);
    else openInBrowser(url).catch(() => console.error("Could not start a browser."));
  }

  return { script, receive };
}

async function openInBrowser(url: URL): Promise<void> {
  const { default: open } = await import("open");
  await open(url.href);
}
