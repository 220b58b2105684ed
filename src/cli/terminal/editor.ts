import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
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
  const child = isWindows
    ? spawn(`${editor} "${path}"`, { shell: true, stdio: "inherit" })
    : spawn("/bin/sh", ["-c", `${editor} "$1"`, "sh", path], { stdio: "inherit" });
  const [status] = await once(child, "exit");
  if (status !== 0) throw usageError(`The editor "${editor}" failed.`, "Name another in EDITOR.");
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
