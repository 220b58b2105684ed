import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { findChromium } from "../../../bin/launcher/chromium.js";
import { createBridge } from "../bridge.ts";
import { FIRST_SIZE, type Opening, superviseWindows, type WindowOptions } from "../windows.ts";
import { DevTools } from "./devtools.ts";

/** Each window opens on this page, and gets its real address through the pipe, where no process list shows the token. */
const START_PAGE = "data:text/html,Belay";
const BINDING = "belayPost";

/** Keeps Chromium from asking questions, and from calling its makers' services. */
const FLAGS = [
  "--no-first-run",
  "--no-default-browser-check",
  "--hide-crash-restore-bubble",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
  "--disable-features=Translate",
  "--password-store=basic",
  "--class=Belay",
];

interface Target {
  targetId: string;
  type: string;
  url: string;
}

export async function openChromium({ url, folder }: WindowOptions): Promise<Opening> {
  const program = findChromium();
  if (!program) return { kind: "unavailable", reason: `${process.env.BELAY_CHROMIUM || "it"} was not found.` };

  const profile = join(folder, "chromium");
  const args = [...FLAGS, `--user-data-dir=${profile}`, `--app=${START_PAGE}`];
  // From then on, the profile remembers the size.
  const size = existsSync(profile) ? [] : [`--window-size=${FIRST_SIZE.width},${FIRST_SIZE.height}`];
  const child = spawn(program, [...args, ...size, "--remote-debugging-pipe"], {
    stdio: ["ignore", "ignore", "pipe", "pipe", "pipe"],
  });

  const { origin } = new URL(url);
  const devTools = new DevTools(child);
  const bridge = createBridge({ origin, post: BINDING, openWindow });
  const shown = Promise.withResolvers<void>();
  const windows = new Set<string>();
  const wanted: string[] = [];

  /** A second Chromium hands its window to the first, and ends. */
  function openWindow(address: string): void {
    wanted.push(address);
    spawn(program as string, args, { stdio: "ignore" }).on("error", () => wanted.pop());
  }

  async function adopt({ targetInfo: { targetId, type, url: showing } }: { targetInfo: Target }): Promise<void> {
    if (type !== "page" || showing !== START_PAGE || windows.has(targetId)) return;
    windows.add(targetId);

    const attached = await devTools.send<{ sessionId: string }>("Target.attachToTarget", { targetId, flatten: true });
    if (!attached) return;
    const send = (method: string, params?: object): Promise<unknown> =>
      devTools.send(method, params, attached.sessionId);

    await Promise.all([
      send("Page.enable"),
      send("Runtime.enable"),
      send("Runtime.addBinding", { name: BINDING }),
      send("Page.addScriptToEvaluateOnNewDocument", { source: bridge.script }),
    ]);
    await send("Page.navigate", { url: wanted.shift() ?? url });
    await send("Page.resetNavigationHistory");
    shown.resolve();
  }

  const close = (): void => void devTools.send("Browser.close");

  devTools.on("Target.targetCreated", adopt);
  devTools.on("Target.targetInfoChanged", adopt);
  devTools.on("Runtime.bindingCalled", ({ payload }: { payload: string }) => bridge.receive(payload));
  // Chromium may stay when it has no window, as on macOS.
  devTools.on("Target.targetDestroyed", ({ targetId }: Target) => {
    if (windows.delete(targetId) && windows.size === 0) close();
  });
  void devTools.send("Browser.setPermission", { origin, permission: { name: "notifications" }, setting: "granted" });
  void devTools.send("Target.setDiscoverTargets", { discover: true });

  return superviseWindows(child, { shown: shown.promise, openAnother: () => openWindow(url), close });
}
