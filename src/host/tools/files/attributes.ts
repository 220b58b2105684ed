import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import type { FileHandle } from "node:fs/promises";
import { text } from "node:stream/consumers";
import { ToolError } from "../tool.ts";
import { showName } from "./names.ts";

const TIMEOUT_MS = 10_000;

interface OpenFile {
  path: string;
  handle: FileHandle;
}

let program: Promise<string | undefined> | undefined;

/**
 * Gives a new, empty file the access lists and extended attributes of the one that it will replace. Node has no call
 * for them, so the system's `cp` does it. Does nothing where there is none that can: on Windows, and with BusyBox.
 */
export async function copyAttributes(from: OpenFile, to: OpenFile): Promise<void> {
  program ??= findProgram();
  const cp = await program;
  if (!cp) return;

  // On Linux it is given the open files themselves, so no name can be swapped for a link meanwhile.
  const isLinux = process.platform === "linux";
  const args = isLinux
    ? ["--attributes-only", "--preserve=mode,xattr", "/proc/self/fd/3", "/proc/self/fd/4"]
    : ["-p", "--", from.path, to.path];
  const { code, output } = await run(cp, args, [from.handle.fd, to.handle.fd]);
  if (code !== 0) {
    const why = output.trim().split("\n")[0]?.split(": ").at(-1) || "cp was stopped";
    throw new ToolError(`${showName(from.path)} has attributes that could not be kept (${why}). Nothing was changed.`);
  }
  if (!isLinux) await to.handle.truncate();
}

/** Never one from PATH, which may name a folder that an agent writes. */
async function findProgram(): Promise<string | undefined> {
  const cp = ["/usr/bin/cp", "/bin/cp", "/run/current-system/sw/bin/cp"].find((file) => existsSync(file));
  if (!cp || process.platform === "win32") return undefined;
  if (process.platform !== "linux") return cp;

  const { code } = await run(cp, ["--attributes-only", "--preserve=mode,xattr", "--version"]);
  return code === 0 ? cp : undefined;
}

async function run(cp: string, args: string[], files: number[] = []): Promise<{ code: unknown; output: string }> {
  const child = spawn(cp, args, { env: {}, stdio: ["ignore", "ignore", "pipe", ...files], timeout: TIMEOUT_MS });
  const [[code], output] = await Promise.all([once(child, "close"), child.stderr ? text(child.stderr) : ""]);
  return { code, output };
}
