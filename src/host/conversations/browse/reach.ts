import { getSystemErrorMessage } from "node:util";
import { BelayError, notFound } from "../../../protocol/failure.ts";
import type { FileRoot } from "../../../protocol/files.ts";
import { absolutePath, isWithin, realPath } from "../../base/paths.ts";
import type { Boundary } from "../../sandbox/boundary/boundary.ts";
import { isOffLimits } from "../../tools/files/names.ts";
import { ToolError } from "../../tools/tool.ts";

export function rootsOf({ workspace, folders, own }: Boundary): FileRoot[] {
  return [
    ...folders.map((path): FileRoot => ({ kind: path === workspace ? "workspace" : "attached", path })),
    { kind: "uploads", path: own.uploads },
    { kind: "output", path: own.output },
  ];
}

/** The real path, if the page may see it. The refusal is the same whether or not something is there. */
export function reach(boundary: Boundary, typed: string): string {
  const path = whereItLeads(boundary, typed);
  if (path) return path;

  const message = `${typed} is outside this conversation's folders, or in a place that Belay keeps hidden.`;
  throw new BelayError({ layer: "usage", code: "OUT_OF_BOUNDS", message });
}

export function whereItLeads(boundary: Boundary, typed: string): string | undefined {
  try {
    const path = realPath(absolutePath(typed, boundary.workspace, boundary.userHome));
    const inside = rootsOf(boundary).some((root) => isWithin(root.path, path));
    return inside && !isOffLimits(boundary, path) ? path : undefined;
  } catch {
    return undefined;
  }
}

/** Puts a refusal by the file system into words for the person. */
export async function explained<Result>(path: string, work: () => Promise<Result>): Promise<Result> {
  try {
    return await work();
  } catch (error) {
    const { code, errno } = error as NodeJS.ErrnoException;
    if (code === "ENOENT") throw notFound(`${path} does not exist.`);
    if (error instanceof ToolError) throw unreadable(path, "it is not a regular file, or it has just been moved");
    throw errno === undefined ? error : unreadable(path, getSystemErrorMessage(errno));
  }
}

export function unreadable(path: string, cause: string): BelayError {
  return new BelayError({ layer: "usage", code: "UNREADABLE", message: `Cannot open ${path}: ${cause}.` });
}
