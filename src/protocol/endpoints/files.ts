import { z } from "zod";
import { FileFacts, FileMatches, FileRoot, FileText, FolderContents, Upload } from "../files.ts";
import { Bytes, Done, type Endpoint, inConversation } from "./endpoint.ts";

const Path = z.string().min(1).max(4096);
const atPath = z.object({ path: Path.describe("Absolute, or relative to the workspace") });
const byName = z.object({
  text: z.string().max(200).describe("Letters of the path, in order. Empty gives the files nearest the top"),
  limit: z.coerce.number().int().min(1).max(200).optional(),
});

export const fileEndpoints = {
  upload: {
    method: "POST",
    path: "/api/conversations/:conversationId/uploads",
    summary: "Store a file under 100 MiB for a message. The conversation need not exist yet",
    params: inConversation,
    query: z.object({ name: z.string().max(4096) }),
    body: Bytes,
    reply: Upload,
  },
  removeUpload: {
    method: "DELETE",
    path: "/api/conversations/:conversationId/uploads",
    summary: "Remove an upload that has not been sent",
    params: inConversation,
    query: z.object({ path: Path }),
    reply: Done,
  },
  findFiles: {
    method: "GET",
    path: "/api/conversations/:conversationId/files/matches",
    summary: "Find files of the workspace by fuzzy name",
    params: inConversation,
    query: byName,
    reply: FileMatches,
  },
  findFilesInFolder: {
    method: "GET",
    path: "/api/folders/matches",
    summary: "Find files by fuzzy name in a folder that could be a workspace",
    query: byName.extend({ folder: Path }),
    reply: FileMatches,
  },
  listFileRoots: {
    method: "GET",
    path: "/api/conversations/:conversationId/files/roots",
    summary: "The folders whose files can be listed and read",
    params: inConversation,
    reply: z.array(FileRoot),
  },
  listFiles: {
    method: "GET",
    path: "/api/conversations/:conversationId/files",
    summary: "What one folder holds",
    params: inConversation,
    query: atPath,
    reply: FolderContents,
  },
  getFileFacts: {
    method: "GET",
    path: "/api/conversations/:conversationId/files/facts",
    summary: "A file's real path, size and time",
    params: inConversation,
    query: atPath,
    reply: FileFacts,
  },
  lookUpFile: {
    method: "GET",
    path: "/api/conversations/:conversationId/files/lookup",
    summary: "The real path of what may be a file. That it is none is no failure",
    params: inConversation,
    query: atPath,
    reply: FileFacts.pick({ path: true }).partial(),
  },
  getFileText: {
    method: "GET",
    path: "/api/conversations/:conversationId/files/text",
    summary: "The text of a PDF, XLSX, DOCX, PPTX or OpenDocument file",
    params: inConversation,
    query: atPath,
    reply: FileText,
  },
  getFilePages: {
    method: "GET",
    path: "/api/conversations/:conversationId/files/pages",
    summary: "An Office or OpenDocument file as a PDF, always as a download. It needs LibreOffice",
    params: inConversation,
    query: atPath,
    reply: Bytes,
  },
  getFileBytes: {
    method: "GET",
    path: "/api/conversations/:conversationId/files/bytes",
    summary: "A file's bytes, always as a download",
    params: inConversation,
    query: atPath.extend({ limit: z.coerce.number().int().min(1).optional().describe("Only the first bytes") }),
    reply: Bytes,
  },
  openPreview: {
    method: "POST",
    path: "/api/conversations/:conversationId/previews",
    summary: "Get a key with which a sandboxed frame reads the conversation's files at /preview/KEY/PATH, for 12 hours",
    params: inConversation,
    reply: z.object({ key: z.string() }),
  },
  closePreview: {
    method: "DELETE",
    path: "/api/previews/:key",
    summary: "End a preview's key",
    params: z.object({ key: z.string().max(100) }),
    reply: Done,
  },
} as const satisfies Record<string, Endpoint>;
