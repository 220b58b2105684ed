import { openArchive } from "./archive.ts";
import { readDocx } from "./docx.ts";
import { type Draft, Unreadable } from "./draft.ts";
import type { DocumentText, Limits } from "./exchange.ts";
import { readPptx } from "./pptx.ts";
import { readXlsx } from "./xlsx.ts";

export async function read(bytes: Uint8Array, draft: Draft, limits: Limits): Promise<DocumentText["kind"]> {
  const archive = await openArchive(bytes, limits.unpackedBytes);
  const path = (await archive.links("")).find(({ type }) => type === "officeDocument")?.target;

  if (!path) throw new Unreadable(archive.has("mimetype") && archive.has("content.xml") ? "open_document" : "other");
  if (path.endsWith(".bin")) throw new Unreadable("old");

  const [root, links] = [await archive.xml(path), await archive.links(path)];

  switch (root.name) {
    case "workbook":
      await readXlsx(archive, root, links, draft);
      return "xlsx";
    case "document":
      await readDocx(archive, root, links, draft);
      return "docx";
    case "presentation":
      await readPptx(archive, root, links, draft);
      return "pptx";
    default:
      throw new Unreadable("other");
  }
}
