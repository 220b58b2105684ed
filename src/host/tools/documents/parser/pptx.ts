import { type Archive, child, type Element, findAll, follow, isTrue, type Link, valueAt } from "./archive.ts";
import { type Draft, tableRow, Unreadable } from "./draft.ts";

const MAX_DEPTH = 8;
/** Placeholders that repeat on every slide. */
const FURNITURE = ["sldNum", "dt", "ftr", "hdr"];

export async function readPptx(archive: Archive, root: Element, links: Link[], draft: Draft): Promise<void> {
  for (const [index, entry] of findAll(child(root, "sldIdLst"), "sldId").entries()) {
    const path = follow(links, entry);
    if (!path) throw new Unreadable("broken");

    const slide = await archive.xml(path);
    const own = await archive.links(path);
    const shapes = findAll(slide, "sp", "graphicFrame", "pic");
    const title = shapes.find((shape) => ["title", "ctrTitle"].includes(roleOf(shape)));
    const name = textOf(title).replace(/\s+/g, " ");
    const hidden = isTrue(slide.attributes.show ?? "1") ? "" : " (hidden)";

    draft.startPart(`Slide ${index + 1}${hidden}${name && `: ${name}`}`);
    for (const shape of shapes.filter((other) => other !== title && !FURNITURE.includes(roleOf(other)))) {
      const text = await readShape(shape, archive, own);
      if (text) draft.add(text);
    }

    const notes = findAll(await archive.linked(own, "notesSlide"), "sp")
      .filter((shape) => !FURNITURE.includes(roleOf(shape)))
      .map(textOf)
      .filter(Boolean);
    if (notes.length > 0) draft.add(`[Notes: ${notes.join("\n")}]`);
  }
}

function roleOf(shape: Element): string {
  return findAll(shape, "ph")[0]?.attributes.type ?? "";
}

async function readShape(shape: Element, archive: Archive, links: Link[]): Promise<string> {
  if (shape.name === "pic") return `[Picture: ${findAll(shape, "cNvPr")[0]?.attributes.descr || "not shown"}]`;

  const [content] = findAll(shape, "tbl", "chart", "relIds");
  if (!content) return textOf(shape);
  if (content.name === "tbl") {
    return findAll(content, "tr")
      .map((row) => tableRow(findAll(row, "tc").map(textOf)))
      .join("\n");
  }

  const path = links.find(({ id }) => id === (content.attributes.dm ?? content.attributes[":id"]))?.target;
  if (!path) return "";

  const part = await archive.xml(path);
  return content.name === "chart" ? readChart(part) : textOf(part);
}

/** From the values that the chart keeps beside itself. */
function readChart(chart: Element): string {
  function points(series: Element | undefined, ...names: string[]): string[] {
    const [source] = findAll(series, ...names);
    const count = Number(valueAt(findAll(source, "strCache", "numCache")[0], "ptCount") ?? 0);
    const values = Array<string>(count).fill("");

    for (const point of findAll(source, "pt")) values[Number(point.attributes.idx)] ||= child(point, "v")?.text ?? "";
    return Array.from(values, (value) => value ?? "");
  }

  const rows = findAll(chart, "ser").flatMap((series) => [
    tableRow(["", ...points(series, "cat", "xVal")]),
    tableRow([findAll(child(series, "tx"), "v")[0]?.text ?? "", ...points(series, "val", "yVal")]),
  ]);
  const title = textOf(child(chart, "chart", "title")) || "untitled";
  return [`[Chart: ${title}]`, ...rows.filter((row, index) => index % 2 === 1 || row !== rows[index - 2])].join("\n");
}

function textOf(parent: Element | undefined): string {
  return findAll(parent, "p")
    .map((paragraph) => {
      const depth = Math.min(Math.abs(Number(child(paragraph, "pPr")?.attributes.lvl)) || 0, MAX_DEPTH);
      const pieces = findAll(paragraph, "t", "br").map(({ name, text }) => (name === "br" ? "\n" : text));
      return ("  ".repeat(depth) + pieces.join("")).trimEnd();
    })
    .filter(Boolean)
    .join("\n");
}
