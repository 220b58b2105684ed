import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { type Command, Option } from "commander";
import { openChromium } from "../../desktop/chromium/windows.ts";
import { claimDesktop, type Instance } from "../../desktop/instance.ts";
import { installEntry, uninstallEntry } from "../../desktop/launcher-entry.ts";
import { openNative } from "../../desktop/native/start.ts";
import type { WindowOptions, Windows } from "../../desktop/windows.ts";
import { type Home, openHome } from "../../host/base/home.ts";
import type { Host } from "../../host/host.ts";
import { claimServer, type ServerRecord } from "../../host/server/claim.ts";
import { BelayError, messageOf } from "../../protocol/failure.ts";
import { type Build, usageError } from "../command.ts";
import { whenAskedToEnd } from "../exit.ts";
import { withServer } from "../serving.ts";
import { printNotice } from "../terminal/output.ts";

const LOOK_FOR_WORK_MS = 1000;

interface DesktopFlags {
  chromium?: boolean;
  install?: boolean;
  uninstall?: boolean;
}

export function define(command: Command, build: Build): void {
  command
    .description("open Belay in a window of its own")
    .option("--chromium", "use a Chromium app window, not the native one")
    .addOption(new Option("--install", "add Belay to the system's launcher").conflicts("uninstall"))
    .option("--uninstall", "remove it from the launcher")
    .action((flags: DesktopFlags) => desktop(flags, build));
}

async function desktop(flags: DesktopFlags, build: Build): Promise<void> {
  if (flags.install) {
    process.stdout.write(`Added ${installEntry(build.distFolder, flags.chromium ? ["--chromium"] : [])}\n`);
    return;
  }
  if (flags.uninstall) {
    const removed = uninstallEntry();
    process.stdout.write(removed ? `Removed ${removed}\n` : "Belay has no launcher entry.\n");
    return;
  }

  if (process.platform === "linux" && !process.env.DISPLAY && !process.env.WAYLAND_DISPLAY) {
    throw usageError("There is no display to open a window on.", "Run belay serve, and open its address in a browser.");
  }

  const home = openHome(process.env);
  using instance = await claimDesktop(home);
  if (instance) await showUntilClosed(home, instance, flags, build);
  else printNotice("Belay is already open, and shows another window.");
}

async function showUntilClosed(home: Home, instance: Instance, flags: DesktopFlags, build: Build): Promise<void> {
  const ending = whenAskedToEnd();

  async function show({ url, directUrl = url }: ServerRecord): Promise<void> {
    const windows = await openWindows({ url: directUrl, folder: instance.folder }, flags, build);
    void ending.then(windows.close);
    await instance.takeRequests(windows.openAnother, windows.closed);
  }

  const claim = claimServer(home);
  if (claim.kind === "running") {
    printNotice("Joined the running Belay. It keeps running when the window closes.");
    return show(claim);
  }

  try {
    await withServer(claim, build, {}, async (record, host) => {
      await show(record);
      while (await serveUntilWanted(host, instance, ending)) {
        await show(record).catch((error) => printNotice(messageOf(error)));
      }
    });
  } finally {
    claim.release();
  }
}

/** Keeps the server up with no window for as long as it has work. Says whether a window is wanted again. */
async function serveUntilWanted(host: Host, instance: Instance, ending: Promise<unknown>): Promise<boolean> {
  if (!host.hasWork()) return false;
  const isEnding = await Promise.race([ending.then(() => true), setImmediate(false)]);
  if (isEnding) return false;
  printNotice("Belay keeps running while it has turns or schedules. To end it: belay serve --stop");

  const wanted = Promise.withResolvers<boolean>();
  using _looking = setInterval(() => host.hasWork() || wanted.resolve(false), LOOK_FOR_WORK_MS);
  void ending.then(() => wanted.resolve(false));
  await instance.takeRequests(() => wanted.resolve(true), wanted.promise);
  return wanted.promise;
}

async function openWindows(options: WindowOptions, flags: DesktopFlags, build: Build): Promise<Windows> {
  if (!flags.chromium) {
    const native = await openNative(join(build.distFolder, "host/window.js"), options);
    if (native.kind === "open") return native;
    printNotice(`The native view cannot load: ${native.reason}`);
    printNotice("Opening a Chromium window instead.");
  }

  const chromium = await openChromium(options);
  if (chromium.kind === "open") return chromium;
  throw new BelayError({
    layer: "host",
    code: "NO_WINDOW",
    message: `Chromium cannot open a window: ${chromium.reason}`,
    hint: "Install Chromium or Chrome, or set BELAY_CHROMIUM to its path. Or run belay, which uses your browser.",
  });
}
