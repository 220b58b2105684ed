import { Archive } from "./archive.ts";
import { readDocx } from "./docx.ts";
import { type Draft, Unreadable } from "./draft.ts";
import type { DocumentText, Limits } from "./exchange.ts";
import { isOpenDocument, readOpenDocument } from "./odf/read.ts";
import { readPptx } from "./pptx.ts";
import { readXlsx } from "./xlsx.ts";

/** By the name of the main part's root. */
const FORMATS = [
  { root: "workbook", kind: "xlsx", readParts: readXlsx },
  { root: "document", kind: "docx", readParts: readDocx },
  { root: "presentation", kind: "pptx", readParts: readPptx },
] as const;

export async function read(bytes: Uint8Array, draft: Draft, limits: Limits): Promise<DocumentText["kind"]> {
  const archive = await Archive.open(bytes, limits.unpackedBytes);
  const path = (await archive.links("")).find(({ type }) => type === "officeDocument")?.target;

  if (!path && isOpenDocument(archive)) return readOpenDocument(archive, draft);
  if (!path) throw new Unreadable("other");
  if (path.endsWith(".bin")) throw new Unreadable("old");

  const [root, links] = [await archive.xml(path), await archive.links(path)];
  const format = FORMATS.find((candidate) => candidate.root === root.name);
  if (!format) throw new Unreadable("other");

  await format.readParts(archive, root, links, draft);
  return format.kind;
}
