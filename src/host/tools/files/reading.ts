import type { Boundary } from "../../sandbox/boundary/boundary.ts";
import { cutOutput } from "../output.ts";
import type { Execution, Outcome, Plan } from "../tool.ts";
import { explain, locate } from "./names.ts";

/** A call of a tool that only reads, as it runs. */
export type ReadCall = Execution & { boundary: Boundary };
type Read = (path: string, call: ReadCall) => Promise<Outcome>;

/** The plan of a tool that only reads. Nothing is opened before `read` runs, which may throw once it is aborted. */
export function planRead(typed: string | undefined, boundary: Boundary, read: Read): Plan {
  const path = locate(typed || ".", boundary);

  async function run(execution: Execution): Promise<Outcome> {
    try {
      execution.signal.throwIfAborted();
      return await read(path, { ...execution, boundary });
    } catch (error) {
      if (execution.signal.aborted) return { state: "canceled", text: "Stopped." };
      throw explain(error, path);
    }
  }

  return {
    target: path,
    needs: [{ kind: "read", path }],
    prepare: () => Promise.resolve({ preview: { kind: "path", path }, run }),
  };
}

/** The notes come after the cut, so that the model always gets them. */
export async function listing(
  lines: string[],
  notes: string[],
  { boundary, id, maxBytes }: ReadCall,
): Promise<Outcome> {
  const output = await cutOutput(lines.join("\n"), { folder: boundary.own.output, id, maxBytes, keep: "head" });
  return { ...output, state: "completed", text: withNotes(output.text, notes) };
}

export function withNotes(text: string, notes: string[]): string {
  if (notes.length === 0) return text;
  const separator = text === "" ? "" : text.endsWith("\n") ? "\n" : "\n\n";
  return `${text}${separator}[${notes.join(" ")}]`;
}
