import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { decodeLossily } from "../../host/base/text.ts";
import { usageError } from "../command.ts";

/** Resolves once the person's editor has ended. Its variable may hold arguments, as in `code --wait`. */
export async function editFile(path: string): Promise<void> {
  const { VISUAL, EDITOR } = process.env;
  const isWindows = process.platform === "win32";
  if (!VISUAL && !EDITOR && !process.stdin.isTTY) {
    throw usageError("There is no terminal for an editor.", `Set EDITOR, or edit ${path} yourself.`);
  }

  const editor = VISUAL || EDITOR || (isWindows ? "notepad" : "vi");
  using _interrupts = ignoreInterrupts();
  const child = isWindows
    ? spawn(`${editor} "${path}"`, { shell: true, stdio: "inherit" })
    : spawn("/bin/sh", ["-c", `${editor} "$1"`, "sh", path], { stdio: "inherit" });
  const [status] = await once(child, "exit");
  // The Ctrl-C that ended the editor may be heard just after its exit.
  await setImmediate();
  if (status !== 0) throw usageError(`The editor "${editor}" failed.`, "Name another in EDITOR.");
}

/** Ctrl-C reaches both processes where an editor only waits for its window, and is meant for the editor. */
function ignoreInterrupts(): Disposable {
  const listeners = process.rawListeners("SIGINT") as NodeJS.SignalsListener[];
  const ignore = (): void => {};
  process.on("SIGINT", ignore);
  for (const listener of listeners) process.off("SIGINT", listener);

  return {
    [Symbol.dispose]() {
      for (const listener of listeners) process.on("SIGINT", listener);
      process.off("SIGINT", ignore);
    },
  };
}

export async function editText(text: string, name: string): Promise<string> {
  const folder = mkdtempSync(join(tmpdir(), "belay-edit-"));
  try {
    const path = join(folder, name);
    writeFileSync(path, `${text}\n`);
    await editFile(path);
    return decodeLossily(readFileSync(path)).replaceAll("\r\n", "\n").trim();
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
