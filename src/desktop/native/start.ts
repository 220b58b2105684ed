import { spawn } from "node:child_process";
import { type Opening, superviseWindows, type WindowOptions } from "../windows.ts";

/** What the windows' process is told. It answers the first with any message, once the window is there. */
export type Order = ({ kind: "start" } & WindowOptions) | { kind: "open" } | { kind: "close" };

/** The native view has a process of its own, because it can abort one, and its dialogs block the event loop. */
export function openNative(script: string, options: WindowOptions): Promise<Opening> {
  const node = process.env.BELAY_DESKTOP_NODE || process.execPath;
  const child = spawn(node, [script], { stdio: ["ignore", "ignore", "pipe", "ipc"] });

  // An order fails only when the process has ended, which is reported as such.
  const send = (order: Order): void => void (child.connected && child.send(order, () => {}));
  send({ kind: "start", ...options });

  return superviseWindows(child, {
    shown: new Promise((resolve) => child.once("message", resolve)),
    openAnother: () => send({ kind: "open" }),
    close: () => send({ kind: "close" }),
  });
}
