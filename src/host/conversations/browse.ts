import type { Dirent } from "node:fs";
import { readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { Readable } from "node:stream";
import { getSystemErrorMessage } from "node:util";
import type { ByteStream } from "../../protocol/endpoints/endpoint.ts";
import { BelayError, notFound, usageError } from "../../protocol/failure.ts";
import {
  type FileFacts,
  type FileMatches,
  type FileRoot,
  type FileText,
  type FolderContents,
  type FolderEntry,
  MAX_FOLDER_ENTRIES,
} from "../../protocol/files.ts";
import { type ConversationId, newId } from "../../protocol/ids.ts";
import type { Text } from "../../protocol/phrases/fill.ts";
import { say } from "../../protocol/phrases/say.ts";
import type { Trust } from "../addons/trust/trust.ts";
import type { Settings } from "../base/config/settings.ts";
import type { Home } from "../base/home.ts";
import { absolutePath, isWithin, realPath } from "../base/paths.ts";
import { type Boundary, drawBoundary } from "../sandbox/boundary/boundary.ts";
import { findCopies, originalOf, withCopiedDenials } from "../sandbox/boundary/draft-copies.ts";
import { resolveFolder } from "../sandbox/boundary/folders.ts";
import type { Store } from "../store/store.ts";
import { type Documents, describeProblem } from "../tools/documents/documents.ts";
import type { Problem } from "../tools/documents/parser/exchange.ts";
import { exists, isOffLimits } from "../tools/files/names.ts";
import { openFile, openFolder } from "../tools/files/open.ts";
import { ToolError } from "../tools/tool.ts";
import type { NameQuery } from "./file-finder.ts";

const MAX_TEXT_CHARS = 500_000;

/** Runs work where the conversation's files are, which may be a draft. */
type Inside = <Result>(work: () => Promise<Result>) => Promise<Result>;

/** The person's view of a conversation's files. A path is absolute, or relative to the workspace. */
export class FileBrowser {
  readonly #boundary: Boundary;
  readonly #documents: Documents;
  readonly #inside: Inside;

  constructor(boundary: Boundary, documents: Documents, inside: Inside) {
    this.#inside = inside;
    this.#boundary = boundary;
    this.#documents = documents;
  }

  roots(): FileRoot[] {
    return rootsOf(this.#boundary).filter(({ kind, path }) => kind === "workspace" || exists(path));
  }

  list(typed: string): Promise<FolderContents> {
    return this.#at(typed, (path) => listFolder(this.#boundary, path));
  }

  facts(typed: string): Promise<FileFacts> {
    return this.#at(typed, async (path) => {
      const stats = await stat(path);
      return { path, kind: stats.isDirectory() ? "folder" : "file", sizeBytes: stats.size, modifiedAt: stats.mtimeMs };
    });
  }

  async lookUp(typed: string): Promise<{ path?: string }> {
    try {
      return { path: (await this.facts(typed)).path };
    } catch (error) {
      if (error instanceof BelayError) return {};
      throw error;
    }
  }

  /** The file stays open until the stream is read to its end or cancelled. */
  async bytes(typed: string, limit = Infinity): Promise<ByteStream> {
    const file = await this.#at(typed, openFile);
    return { stream: Readable.toWeb(file.createReadStream({ end: limit - 1 })) as ByteStream["stream"] };
  }

  text(typed: string): Promise<FileText> {
    return this.#at(typed, async (path) => {
      await using file = await openFile(path);
      // The reader keeps its own time limit.
      const reading = await this.#documents.text(file, new AbortController().signal);
      if (!reading) throw refuseDocument(path, "other");
      if ("problem" in reading) throw refuseDocument(path, reading.problem);
      return { text: reading.text.slice(0, MAX_TEXT_CHARS), cut: reading.text.length > MAX_TEXT_CHARS };
    });
  }

  pages(typed: string): Promise<ByteStream> {
    return this.#at(typed, async (path) => {
      await using file = await openFile(path);
      const pdf = await this.#documents.print(file, new AbortController().signal);
      if (!("problem" in pdf)) return { stream: new Blob([pdf]).stream() };

      throw refuseDocument(path, pdf.problem);
    });
  }

  find(query: NameQuery): Promise<FileMatches> {
    return this.#at(".", async () => (await import("./file-finder.ts")).findFiles(this.#boundary, query));
  }

  /** Works on the real path, if the page may see it. The refusal is the same whether or not something is there. */
  #at<Result>(typed: string, work: (path: string) => Promise<Result>): Promise<Result> {
    return this.#inside(async () => {
      const path = visiblePath(this.#boundary, typed);
      if (path) return work(path).catch((error) => rethrowExplained(typed, error));

      const message = say("conversations.outside", { typed });
      throw usageError("OUT_OF_BOUNDS", message);
    });
  }
}

interface RuleSources {
  home: Home;
  store: Store;
  settings: Settings;
  trust: Pick<Trust, "denials">;
}

/** A conversation's boundary outside any run, with the deny rules of the person and of its folders. */
export function drawUnderRules({ home, store, settings, trust }: RuleSources, id: ConversationId): Boundary {
  const conversation = store.conversation(id);
  const { extra } = conversation;
  const copied = findCopies(extra.parent ? store.conversation(extra.parent.id).extra : extra, extra);
  const folders = [extra.workspace, ...(extra.attachedDirs ?? [])].map((folder) => originalOf(folder, copied));
  const rules = withCopiedDenials([...settings.current().rules, ...trust.denials(folders)], copied, home.userHome);
  return drawBoundary(home, conversation, { rules });
}

/** For a folder that is yet to become a workspace. */
export async function findInFolder(home: Home, folder: string, query: NameQuery): Promise<FileMatches> {
  const workspace = await resolveFolder(home, folder);
  const boundary = drawBoundary(home, { id: newId(), extra: { workspace } });
  const { findFiles } = await import("./file-finder.ts");
  return findFiles(boundary, query).catch((error) => rethrowExplained(workspace, error));
}

function rootsOf({ workspace, folders, own }: Boundary): FileRoot[] {
  return [
    ...folders.map((path): FileRoot => ({ kind: path === workspace ? "workspace" : "attached", path })),
    { kind: "uploads", path: own.uploads },
    { kind: "output", path: own.output },
  ];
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
function rethrowExplained(path: string, error: NodeJS.ErrnoException): never {
  const { code, errno } = error;
  if (code === "ENOENT") throw notFound(say("approvals.missing", { path }));
  if (error instanceof ToolError) throw unreadable(path, say("conversations.notRegular"));
  throw errno === undefined ? error : unreadable(path, getSystemErrorMessage(errno));
}

function refuseDocument(path: string, problem: Problem): BelayError {
  const what = describeProblem(problem);
  if (problem === "unprintable") return usageError("NO_LIBREOFFICE", say("conversations.fileIs", { path, what }));
  return unreadable(path, say("conversations.itIs", { what }));
}

function unreadable(path: string, cause: Text): BelayError {
  return new BelayError({
    layer: "usage",
    code: "UNREADABLE",
    message: say("conversations.notOpened", { path, cause }),
  });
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
