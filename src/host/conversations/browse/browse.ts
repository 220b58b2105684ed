import { stat } from "node:fs/promises";
import { Readable } from "node:stream";
import type { ByteStream } from "../../../protocol/endpoints/endpoint.ts";
import type { FileFacts, FileMatches, FileRoot, FileText, FolderContents } from "../../../protocol/files.ts";
import { type ConversationId, newId } from "../../../protocol/ids.ts";
import type { Home } from "../../base/home.ts";
import { type Boundary, drawBoundary } from "../../sandbox/boundary/boundary.ts";
import { resolveFolder } from "../../sandbox/boundary/folders.ts";
import type { Store } from "../../store/store.ts";
import type { ReadDocument } from "../../tools/documents/documents.ts";
import { exists } from "../../tools/files/names.ts";
import { openFile } from "../../tools/files/open.ts";
import { createFinder, type NameQuery } from "./finder.ts";
import { listFolder } from "./listing.ts";
import { explained, reach, rootsOf, unreadable } from "./reach.ts";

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
  const findIn = createFinder();
  const boundaryOf = (id: ConversationId): Boundary => drawBoundary(home, store.conversation(id));

  function at<Result>(
    id: ConversationId,
    typed: string,
    work: (path: string, boundary: Boundary) => Promise<Result>,
  ): Promise<Result> {
    return explained(typed, () => {
      const boundary = boundaryOf(id);
      return work(reach(boundary, typed), boundary);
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
      return explained(workspace, () => findIn(drawBoundary(home, { id: newId(), extra: { workspace } }), query));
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
