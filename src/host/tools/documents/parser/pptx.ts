import { type Archive, child, type Element, findAll, follow, isTrue, type Link } from "./archive.ts";
import { type Draft, Unreadable } from "./draft.ts";
import { findShapes, readFigures, readShape, readText } from "./drawing.ts";

/** Placeholders that repeat on every slide. */
const FURNITURE = ["sldNum", "dt", "ftr", "hdr"];

export async function readPptx(archive: Archive, root: Element, links: Link[], draft: Draft): Promise<void> {
  for (const [index, entry] of findAll(child(root, "sldIdLst"), "sldId").entries()) {
    const path = follow(links, entry);
    if (!path) throw new Unreadable("broken");

    const slide = await archive.xml(path);
    const own = await archive.links(path);
    const shapes = findShapes(slide);
    const figures = await readFigures(archive, own);
    const title = shapes.find((shape) => ["title", "ctrTitle"].includes(roleOf(shape)));
    const name = readText(title, own).replace(/\s+/g, " ");
    const hidden = isTrue(slide.attributes.show ?? "1") ? "" : " (hidden)";

    draft.startPart(`Slide ${index + 1}${hidden}${name && `: ${name}`}`);
    for (const shape of shapes.filter((other) => other !== title && !FURNITURE.includes(roleOf(other)))) {
      const text = readShape(shape, own, figures);
      if (text) draft.add(text);
    }

    const notes = findAll(await archive.linked(own, "notesSlide"), "sp")
      .filter((shape) => !FURNITURE.includes(roleOf(shape)))
      .map((shape) => readText(shape))
      .filter(Boolean);
    if (notes.length > 0) draft.add(`[Notes: ${notes.join("\n")}]`);

    for (const comment of findAll(await archive.linked(own, "comments"), "cm")) {
      draft.add(`[Comment: ${child(comment, "text")?.text ?? readText(child(comment, "txBody"))}]`);
      for (const reply of findAll(comment, "reply")) draft.add(`[Reply: ${readText(reply)}]`);
    }
  }
}

function roleOf(shape: Element): string {
  return findAll(shape, "ph")[0]?.attributes.type ?? "";
}
