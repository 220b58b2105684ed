import type { Dirent } from "node:fs";
import { readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { Readable } from "node:stream";
import { getSystemErrorMessage } from "node:util";
import type { ByteStream } from "../../protocol/endpoints/endpoint.ts";
import { BelayError, notFound } from "../../protocol/failure.ts";
import type { FileFacts, FileMatches, FileRoot, FileText, FolderContents, FolderEntry } from "../../protocol/files.ts";
import { MAX_FOLDER_ENTRIES } from "../../protocol/files.ts";
import type { ConversationId } from "../../protocol/ids.ts";
import { newId } from "../../protocol/ids.ts";
import type { Home } from "../base/home.ts";
import { absolutePath, isWithin, realPath } from "../base/paths.ts";
import type { Boundary } from "../sandbox/boundary/boundary.ts";
import { drawBoundary } from "../sandbox/boundary/boundary.ts";
import { resolveFolder } from "../sandbox/boundary/folders.ts";
import type { Store } from "../store/store.ts";
import type { ReadDocument } from "../tools/documents/documents.ts";
import { exists, isOffLimits } from "../tools/files/names.ts";
import { openFile, openFolder } from "../tools/files/open.ts";
import { ToolError } from "../tools/tool.ts";
import type { NameQuery } from "./file-finder.ts";

const MAX_TEXT_CHARS = 500_000;

/** The person's view of a conversation's files. A path is absolute, or relative to the workspace. */
export interface Browse {
  roots(id: ConversationId): FileRoot[];
  list(id: ConversationId, path: string): Promise<FolderContents>;
  facts(id: ConversationId, path: string): Promise<FileFacts>;
  /** The file stays open until the stream is read to its end or cancelled. */
  bytes(id: ConversationId, path: string, limit?: number): Promise<ByteStream>;
  text(id: ConversationId, path: string): Promise<FileText>;
  find(id: ConversationId, query: NameQuery): Promise<FileMatches>;
  /** For a folder that is yet to become a workspace. */
  findInFolder(folder: string, query: NameQuery): Promise<FileMatches>;
}

interface BrowseParts {
  home: Home;
  store: Store;
  readDocument: ReadDocument;
}

export function createBrowse({ home, store, readDocument }: BrowseParts): Browse {
  const findIn = async (boundary: Boundary, query: NameQuery): Promise<FileMatches> =>
    (await import("./file-finder.ts")).findFiles(boundary, query);
  const boundaryOf = (id: ConversationId): Boundary => drawBoundary(home, store.conversation(id));

  function at<Result>(
    id: ConversationId,
    typed: string,
    work: (path: string, boundary: Boundary) => Promise<Result>,
  ): Promise<Result> {
    return explainErrors(typed, () => {
      const boundary = boundaryOf(id);
      return work(requireVisible(boundary, typed), boundary);
    });
  }

  return {
    roots: (id) => rootsOf(boundaryOf(id)).filter(({ kind, path }) => kind === "workspace" || exists(path)),
    list: (id, typed) => at(id, typed, (path, boundary) => listFolder(boundary, path)),
    facts: (id, typed) => at(id, typed, readFacts),
    bytes: (id, typed, limit) => at(id, typed, (path) => streamFile(path, limit)),
    text: (id, typed) => at(id, typed, (path) => readText(readDocument, path)),
    find: (id, query) => at(id, ".", (_path, boundary) => findIn(boundary, query)),

    async findInFolder(folder, query) {
      const workspace = await resolveFolder(home, folder);
      return explainErrors(workspace, () => findIn(drawBoundary(home, { id: newId(), extra: { workspace } }), query));
    },
  };
}

async function readFacts(path: string): Promise<FileFacts> {
  const stats = await stat(path);
  return { path, kind: stats.isDirectory() ? "folder" : "file", sizeBytes: stats.size, modifiedAt: stats.mtimeMs };
}

async function readText(readDocument: ReadDocument, path: string): Promise<FileText> {
  await using file = await openFile(path);
  // The reader keeps its own time limit.
  const reading = await readDocument(file, new AbortController().signal);
  if (!reading) throw unreadable(path, "it is not a PDF, XLSX, DOCX or PPTX file");
  if ("problem" in reading) throw unreadable(path, `it ${reading.message.replace(/\.$/, "")}`);
  return { text: reading.text.slice(0, MAX_TEXT_CHARS), cut: reading.text.length > MAX_TEXT_CHARS };
}

async function streamFile(path: string, limit = Infinity): Promise<ByteStream> {
  const file = await openFile(path);
  return { stream: Readable.toWeb(file.createReadStream({ end: limit - 1 })) as ByteStream["stream"] };
}

function rootsOf({ workspace, folders, own }: Boundary): FileRoot[] {
  return [
    ...folders.map((path): FileRoot => ({ kind: path === workspace ? "workspace" : "attached", path })),
    { kind: "uploads", path: own.uploads },
    { kind: "output", path: own.output },
  ];
}

/** The real path, if the page may see it. The refusal is the same whether or not something is there. */
function requireVisible(boundary: Boundary, typed: string): string {
  const path = visiblePath(boundary, typed);
  if (path) return path;

  const message = `${typed} is outside this conversation's folders, or in a place that Belay keeps hidden.`;
  throw new BelayError({ layer: "usage", code: "OUT_OF_BOUNDS", message });
}

function visiblePath(boundary: Boundary, typed: string): string | undefined {
  try {
    const path = realPath(absolutePath(typed, boundary.workspace, boundary.userHome));
    const inside = rootsOf(boundary).some((root) => isWithin(root.path, path));
    return inside && !isOffLimits(boundary, path) ? path : undefined;
  } catch {
    return undefined;
  }
}

/** Puts a refusal by the file system into words for the person. */
async function explainErrors<Result>(path: string, work: () => Promise<Result>): Promise<Result> {
  try {
    return await work();
  } catch (error) {
    const { code, errno } = error as NodeJS.ErrnoException;
    if (code === "ENOENT") throw notFound(`${path} does not exist.`);
    if (error instanceof ToolError) throw unreadable(path, "it is not a regular file, or it has just been moved");
    throw errno === undefined ? error : unreadable(path, getSystemErrorMessage(errno));
  }
}

function unreadable(path: string, cause: string): BelayError {
  return new BelayError({ layer: "usage", code: "UNREADABLE", message: `Cannot open ${path}: ${cause}.` });
}

/** `path` is a real path inside the boundary. */
async function listFolder(boundary: Boundary, path: string): Promise<FolderContents> {
  await using folder = await openFolder(path);
  const found = await readdir(folder.anchor, { withFileTypes: true });
  const shown = found.filter(({ name }) => name !== ".git" && !isOffLimits(boundary, join(path, name)));

  async function describe(entry: Dirent): Promise<FolderEntry> {
    const { name } = entry;
    const linked = entry.isSymbolicLink() && visiblePath(boundary, join(path, name));
    const target = linked ? await stat(linked).catch(() => entry) : entry;
    if (target.isDirectory()) return { name, kind: "folder" };
    return { name, kind: target.isFile() ? "file" : "closed" };
  }

  const { compare } = new Intl.Collator(undefined, { numeric: true });
  const rank = ({ kind }: FolderEntry): number => (kind === "folder" ? 0 : 1);
  const entries = await Promise.all(shown.map(describe));
  entries.sort((one, other) => rank(one) - rank(other) || compare(one.name, other.name));
  return { entries: entries.slice(0, MAX_FOLDER_ENTRIES), total: entries.length };
}
