import { type ChildProcess, execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { chromium } from "playwright-core";
import { findChromium } from "../../bin/launcher/chromium.js";
import type { App } from "./app.ts";
import type { CliProcess } from "./cli.ts";
import { waitFor } from "./wait.ts";

export type WindowKind = "native" | "chromium";

/** Notifications stay until a test takes them, and markup in them is obeyed. */
const DUNST_SETTINGS = '[global]\nmarkup = full\nformat = "%s: %b"\n[all]\ntimeout = 0\n';

/** Starts no service by itself, so that nothing is left behind. */
const BUS_SETTINGS = `<busconfig><type>session</type><listen>unix:tmpdir=/tmp</listen><policy context="default">
  <allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy></busconfig>`;

/** A real desktop of its own: an X server, a window manager, a session bus and a notification daemon. */
export class Screen implements AsyncDisposable {
  readonly #folder = mkdtempSync(join(tmpdir(), "belay-screen-"));
  readonly #processes: ChildProcess[] = [];
  readonly env: NodeJS.ProcessEnv = {};

  async start(): Promise<this> {
    const [dunst, bus] = [join(this.#folder, "dunstrc"), join(this.#folder, "bus.xml")];
    writeFileSync(dunst, DUNST_SETTINGS);
    writeFileSync(bus, BUS_SETTINGS);

    const display = await this.#firstLine("Xvfb", ["-displayfd", "1", "-noreset", "-screen", "0", "1400x950x24"]);
    this.env.DISPLAY = `:${display}`;
    this.env.DBUS_SESSION_BUS_ADDRESS = await this.#firstLine("dbus-daemon", ["--config-file", bus, "--print-address"]);
    this.#spawn("dunst", ["-config", dunst]);
    await this.#firstLine("openbox", ["--startup", "echo ready"]);
    await waitFor("the notification daemon", () => this.run("dunstctl", "count").catch(() => ""));
    return this;
  }

  async run(program: string, ...args: string[]): Promise<string> {
    return (await promisify(execFile)(program, args, { env: this.#ownEnvironment() })).stdout.trim();
  }

  /** Waits for this many of Belay's windows, and returns their ids. */
  windows(count: number): Promise<string[]> {
    return waitFor(`${count} windows`, async () => {
      const found = await this.run("xdotool", "search", "--onlyvisible", "--name", "Belay").catch(() => "");
      const ids = found.split("\n").filter(Boolean);
      return ids.length === count && ids;
    });
  }

  async press(window: string, keys: string): Promise<void> {
    await this.run("xdotool", "windowactivate", "--sync", window, "key", keys);
  }

  async size(window: string): Promise<string | undefined> {
    return (await this.run("xdotool", "getwindowgeometry", window)).match(/\d+x\d+/)?.[0];
  }

  /** Waits for one notification, and returns what it says once it has been clicked or dismissed. */
  async takeNotification(how: "click" | "dismiss"): Promise<string> {
    await waitFor("a notification", async () => (await this.run("dunstctl", "count", "displayed")) === "1");
    if (how === "click") await this.run("dunstctl", "action");
    await this.run("dunstctl", "close");
    const [[latest]] = JSON.parse(await this.run("dunstctl", "history")).data;
    return latest.message.data;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    for (const child of this.#processes.toReversed()) if (child.kill()) await once(child, "exit");
    rmSync(this.#folder, { recursive: true, force: true });
  }

  #ownEnvironment(): NodeJS.ProcessEnv {
    return { PATH: process.env.PATH, HOME: this.#folder, ...this.env };
  }

  #spawn(program: string, args: string[]): ChildProcess {
    const child = spawn(program, args, { env: this.#ownEnvironment(), stdio: ["ignore", "pipe", "ignore"] });
    this.#processes.push(child);
    return child;
  }

  async #firstLine(program: string, args: string[]): Promise<string> {
    const child = this.#spawn(program, args);
    const [line] = await Promise.race([once(child.stdout as NodeJS.ReadableStream, "data"), once(child, "exit")]);
    if (!Buffer.isBuffer(line)) throw new Error(`${program} did not start`);
    return line.toString().trim();
  }
}

/** One `belay desktop`, and a way into the page of its first window. */
export interface Desktop {
  command: CliProcess;
  /** Waits until the expression is truthy there. */
  until(expression: string): Promise<unknown>;
  /** The addresses that were handed to the person's browser. */
  browsed(): string;
}

/** For the kind `chromium`, the native view fails to load as it does where a library is missing. */
export function startDesktop(app: App, screen: Screen, kind: WindowKind): Desktop {
  const inRoot = (name: string): string => join(app.root, name);
  function script(name: string, line: string): string {
    writeFileSync(inRoot(name), `#!/bin/sh\n${line}\n`, { mode: 0o755 });
    return inRoot(name);
  }

  mkdirSync(inRoot("programs"), { recursive: true });
  script("programs/xdg-open", `echo "$1" >> "${inRoot("browsed")}"`);

  const driver = join(import.meta.dirname, "desktop-driver.ts");
  const node = process.env.BELAY_DESKTOP_NODE || process.execPath;
  const portFile = kind === "native" ? inRoot("driver-port") : join(app.home, "desktop/chromium/DevToolsActivePort");
  rmSync(portFile, { force: true });

  const env = {
    ...screen.env,
    PATH: `${inRoot("programs")}:${process.env.PATH}`,
    BELAY_CHROMIUM: script(
      "chromium",
      `exec "${findChromium()}" --no-sandbox --disable-gpu --remote-debugging-port=0 "$@"`,
    ),
    ...(kind === "native"
      ? { BELAY_DESKTOP_NODE: script("node", `PORT_FILE="${portFile}" exec "${node}" --import "${driver}" "$@"`) }
      : { NAPI_RS_NATIVE_LIBRARY_PATH: inRoot("missing.node") }),
    WEBKIT_DISABLE_COMPOSITING_MODE: "1",
    NO_AT_BRIDGE: "1",
  };
  const command = app.spawn(["desktop"], { env });

  let connecting: ReturnType<typeof chromium.connectOverCDP> | undefined;
  async function evaluate(expression: string): Promise<unknown> {
    const port = existsSync(portFile) && readFileSync(portFile, "utf8").split("\n")[0];
    if (!port) return undefined;

    const address = `http://127.0.0.1:${port}`;
    if (kind === "native") {
      return (await fetch(address, { method: "POST", body: expression, signal: AbortSignal.timeout(5000) })).json();
    }
    connecting ??= chromium.connectOverCDP(address, { noDefaults: true });
    return (await connecting).contexts()[0]?.pages()[0]?.evaluate(expression);
  }

  return {
    command,
    browsed: () => (existsSync(inRoot("browsed")) ? readFileSync(inRoot("browsed"), "utf8") : ""),
    until(expression) {
      let last: unknown;
      return waitFor(
        () => `${expression} (${last}). Belay printed:\n${command.text}`,
        () =>
          evaluate(expression).catch((error) => {
            last = error;
          }),
      );
    },
  };
}
