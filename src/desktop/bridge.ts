import { randomUUID } from "node:crypto";
import { z } from "zod";
import { Alert } from "../protocol/alerts.ts";

const Look = z.object({ language: z.string(), theme: z.enum(["system", "light", "dark"]) });
export type Look = z.infer<typeof Look>;

const PageMessage = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("link"), url: z.url() }),
  z.object({ kind: z.literal("alert"), alert: Alert }),
  z.object({ kind: z.literal("look"), look: Look }),
  z.object({ kind: z.literal("zoomIn") }),
]);

const OUTSIDE_PROTOCOLS = ["http:", "https:", "mailto:"];

/** A menu item has one key, and Zoom In's is the equals sign, which many keyboards do not have by itself. */
const NATIVE_SCRIPT = `
    window.belayAlert = (alert) => send({ kind: "alert", alert });
    new MutationObserver(() => {
      const { lang: language, dataset: { theme } } = document.documentElement;
      send({ kind: "look", look: { language, theme } });
    }).observe(document, { subtree: true, attributeFilter: ["data-theme"] });
    addEventListener("keydown", (event) => {
      if (event.key === "+" && (event.ctrlKey || event.metaKey)) send({ kind: "zoomIn" });
    });`;

interface BridgeOptions {
  origin: string;
  /** The page's way to send a string out, as an expression. */
  post: string;
  /** Shows one of Belay's own addresses in a new window. */
  openWindow(url: string): void;
  /** What a browser does by itself. */
  native?: {
    alert(alert: Alert): void;
    /** Takes on the page's theme and language. */
    adopt(look: Look): void;
    zoomIn(): void;
  };
}

export interface Bridge {
  /** To run in each page before its own code. */
  script: string;
  receive(text: string): void;
}

/** Frames can post too, and a preview shows what an agent wrote. So only messages with the top page's key count. */
export function createBridge({ origin, post, openWindow, native }: BridgeOptions): Bridge {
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
    ${native ? NATIVE_SCRIPT : ""}
  }`;

  function receive(text: string): void {
    if (!text.startsWith(key)) return;
    const { data: message } = PageMessage.safeParse(JSON.parse(text.slice(key.length)));
    if (message?.kind === "alert") native?.alert(message.alert);
    if (message?.kind === "look") native?.adopt(message.look);
    if (message?.kind === "zoomIn") native?.zoomIn();
    if (message?.kind !== "link") return;

    const url = new URL(message.url);
    if (!OUTSIDE_PROTOCOLS.includes(url.protocol)) return;
    if (url.origin === origin) openWindow(url.href);
    else openOutside(url).catch(() => console.error("Could not start a browser."));
  }

  return { script, receive };
}

export async function openOutside(url: URL): Promise<void> {
  const { default: open } = await import("open");
  await open(url.href);
}
