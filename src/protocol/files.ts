import { z } from "zod";

export const MAX_FOLDER_ENTRIES = 5000;

export const Upload = z.object({
  path: z.string().describe("What a message's `files` takes"),
  name: z.string().describe("As it was stored, which may differ from the name that was given"),
  sizeBytes: z.int(),
});
export type Upload = z.infer<typeof Upload>;

export const FileMatches = z.object({
  matches: z.array(
    z.object({
      path: z.string().describe("Relative to the workspace, with / between its parts"),
      indexes: z.array(z.int()).describe("The places in `path` of the characters that matched"),
    }),
  ),
  complete: z.boolean().describe("False if not all of the folder was searched"),
});
export type FileMatches = z.infer<typeof FileMatches>;

export const FileRoot = z.object({ kind: z.enum(["workspace", "attached", "uploads", "output"]), path: z.string() });
export type FileRoot = z.infer<typeof FileRoot>;

export const FolderEntry = z.object({
  name: z.string(),
  kind: z.enum(["folder", "file", "closed"]).describe("`closed`: a link that leads out or nowhere, a pipe or a device"),
});
export type FolderEntry = z.infer<typeof FolderEntry>;

export const FolderContents = z.object({
  entries: z.array(FolderEntry).describe(`Folders first, and at most ${MAX_FOLDER_ENTRIES}`),
  total: z.int(),
});
export type FolderContents = z.infer<typeof FolderContents>;

export const FileText = z.object({ text: z.string(), cut: z.boolean().describe("The document's text goes on") });
export type FileText = z.infer<typeof FileText>;

export const FileFacts = z.object({
  path: z.string().describe("The real path"),
  kind: z.enum(["folder", "file"]),
  sizeBytes: z.int(),
  modifiedAt: z.number(),
});
export type FileFacts = z.infer<typeof FileFacts>;
