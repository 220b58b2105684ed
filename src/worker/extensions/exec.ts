import type { ExecOptions, ExecResult } from "@earendil-works/pi-coding-agent";
import { quoteWords } from "../../protocol/shell-words.ts";
import type { Link } from "./link.ts";

/** A shell's code for a command that could not be run. */
const NOT_RUN = 126;

/** `pi.exec`, as a call of the host's `bash`. That has one stream of output, which is also `stderr` after a failure. */
export async function exec(
  link: Link,
  command: string,
  args: string[] = [],
  options: ExecOptions = {},
): Promise<ExecResult> {
  options.signal?.throwIfAborted();
  const line = quoteWords([command, ...args]);
  const bash = {
    command: options.cwd ? `cd ${quoteWords([options.cwd])} && ${line}` : line,
    timeout: options.timeout ? options.timeout / 1000 : undefined,
  };

  const { content, isError, printed } = await link.host.request("call", {
    id: crypto.randomUUID(),
    name: "bash",
    args: bash,
  });
  if (!isError) return { stdout: printed, stderr: "", code: 0, killed: false, truncated: false };

  const told = content.map((block) => (block.type === "text" ? block.text : "")).join("");
  const code = Array.from(told.matchAll(/^\[Exit code (\d+)\]$/gm)).at(-1)?.[1];
  const killed = code === undefined && /^\[The command (timed out|was stopped)/m.test(told);
  return { stdout: printed, stderr: code ? printed : told, code: Number(code ?? NOT_RUN), killed, truncated: false };
}
