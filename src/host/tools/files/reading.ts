import { dirname, resolve } from "node:path";
import { absolutePath, isWithin } from "../../base/paths.ts";
import { type Boundary, closesHome, isClosed, isHidden } from "../../sandbox/boundary/boundary.ts";
import { denialOf, READERS } from "../../sandbox/boundary/denials.ts";
import { cutOutput } from "../output.ts";
import { type Execution, type Outcome, type Plan, ToolError } from "../tool.ts";
import { explain, locate, pathMeant } from "./names.ts";

const HOME_LEFT_OUT = "What the person has not lent was left out. Name a part of it to ask for that.";

/** A call of a tool that only reads, as it runs. */
export type ReadCall = Execution & { boundary: Boundary };
type Read = (path: string, call: ReadCall) => Promise<Outcome>;

/** The plan of a tool that only reads. Nothing is opened before `read` runs, which may throw once it is aborted. */
export function planRead(typed: string | undefined, boundary: Boundary, read: Read): Plan {
  const meant = pathMeant(typed || ".", boundary);
  const path = locate(meant, boundary);
  refuseDeniedLink(meant, path, boundary);

  async function run(execution: Execution): Promise<Outcome> {
    try {
      execution.signal.throwIfAborted();
      // By now the person has allowed it, so for this call it is one of the conversation's folders. Not all homes at once.
      const isAllowed =
        isClosed(boundary, path) && !isHidden(boundary, path) && !isWithin(path, dirname(boundary.userHome));
      const folders = isAllowed ? [...boundary.folders, path] : boundary.folders;
      const outcome = await read(path, { ...execution, boundary: { ...boundary, folders } });

      const isPartial = isWithin(path, boundary.userHome) && closesHome(boundary);
      return isPartial ? { ...outcome, text: withNotes(outcome.text, [HOME_LEFT_OUT]) } : outcome;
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

/** The policy goes by where a path leads, but a rule for `.env` also means a link of that name. */
function refuseDeniedLink(typed: string, path: string, boundary: Boundary): void {
  const named = resolve(absolutePath(typed, boundary.workspace, boundary.userHome));
  const rule = named !== path && !denialOf(boundary, READERS, path) && denialOf(boundary, READERS, named);
  if (rule) throw new ToolError(`Not read: the person's rule for ${rule.match} denies it.`);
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
