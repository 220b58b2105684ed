import { posix } from "node:path";
import { type Archive, child, type Element, findAll, isTrue } from "../archive.ts";
import { Styles } from "./styles.ts";
import { TextReader } from "./text.ts";

/** The text of a file's charts and equations, each of which is a folder in it, by the addresses that name them. */
export async function readObjects(
  archive: Archive,
  manifest: Element | undefined,
): Promise<Map<string | undefined, string>> {
  const objects = new Map<string | undefined, string>();
  const reader = new TextReader({ styles: new Styles(), objects: new Map(), changes: new Map() });

  for (const { attributes } of findAll(manifest, "file-entry")) {
    const folder = posix.join(attributes["full-path"] ?? "", ".").replace(/\/$/, "");
    if (!/\.(chart|formula)$/.test(attributes["media-type"] ?? "") || !archive.has(`${folder}/content.xml`)) continue;

    const root = await archive.xml(`${folder}/content.xml`);
    const chart = child(root, "body", "chart", "chart");
    const title = reader.plain(child(chart, "title")) || "untitled";
    const values = chart && reader.plain({ ...chart, children: findAll(chart, "table") });
    const text = chart ? `[Chart: ${title}]\n${values}` : `$${writeMath(root).trim()}$`;
    objects.set(folder, text).set(`./${folder}`, text);
  }
  return objects;
}

/** What is filled into a form's fields, by `#` and their ids. */
export function readControls(body: Element | undefined): [string, string][] {
  return findAll(child(body, "forms"), "form")
    .flatMap(({ children }) => children)
    .map(({ name, attributes, children }) => {
      const isBox = name === "checkbox" || name === "radio";
      const isTicked = attributes["current-state"] === "checked" || isTrue(attributes["current-selected"]);
      const chosen = children.filter((option) => isTrue(option.attributes["current-selected"]));
      const value = attributes["current-value"] ?? chosen.map((option) => option.attributes.label).join(", ");
      return [`#${attributes[":id"]}`, isBox ? `${isTicked ? "☒" : "☐"} ${attributes.label ?? ""}`.trim() : value];
    });
}

/** MathML, in the manner of LaTeX. */
function writeMath({ name, children, text }: Element): string {
  const parts = children.map(writeMath);
  const [base = "", first = "", second = ""] = parts;

  switch (name) {
    case "annotation":
      return "";
    case "mfrac":
      return `\\frac{${base}}{${first}}`;
    case "msqrt":
      return `\\sqrt{${parts.join("")}}`;
    case "mroot":
      return `\\sqrt[${first}]{${base}}`;
    case "msup":
    case "mover":
      return `${base}^{${first}}`;
    case "msub":
    case "munder":
      return `${base}_{${first}}`;
    case "msubsup":
    case "munderover":
      return `${base}_{${first}}^{${second}}`;
    case "mtable":
      return parts.join(" \\\\ ");
    case "mtr":
      return parts.join(" & ");
    default:
      return children.length > 0 ? parts.join("") : text.trim();
  }
}
