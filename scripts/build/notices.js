import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { listTree } from "../../bin/launcher/fingerprint.js";
import { readStamp } from "../../bin/launcher/stale.js";
import { readPackage, root } from "./files.js";

const NOTICE_FILE = /^(licen[cs]e|copying|notice|third[-_]party)(?!.*\.[cm]?[jt]s$)/i;
const NOTICE_SECTION = /^(?:#+ *)?Licen[cs]e\n[-=\s]*([\s\S]*Copyright[\s\S]*)/m;

const INTRODUCTION = `Belay's bundles hold code from the libraries below, each under its own licence. The build writes this file.
The licences of the PDF character maps, fonts and decoders lie beside them, in client/pdf.`;

/**
 * @typedef {object} Library
 * @property {string} folder
 * @property {string} name
 * @property {string} version
 * @property {string} licence As its package.json declares it.
 * @property {string[]} parts Those of the build that hold it.
 */

/**
 * @param {string[]} partNames
 * @returns {Library[]}
 */
export function bundledLibraries(partNames) {
  const held = new Map(partNames.map((part) => [part, readStamp(root, part)?.packages ?? []]));

  return [...new Set([...held.values()].flat())]
    .filter((folder) => existsSync(join(root, folder)))
    .map((folder) => {
      const { name, version, license = "Not declared" } = readPackage(folder);
      const licence = typeof license === "string" ? license : license.type;
      return { folder, name, version, licence, parts: partNames.filter((part) => held.get(part)?.includes(folder)) };
    })
    .sort((first, second) => first.name.localeCompare(second.name, "en"));
}

/**
 * Its files of licences and notices or, with none, such a section of its README.
 * @param {string} folder
 * @returns {string}
 */
function readNotice(folder) {
  /** @type {(path: string) => string} */
  const read = (path) => readFileSync(join(root, path), "utf8").replaceAll("\r\n", "\n").trim();
  const names = readdirSync(join(root, folder));

  const paths = names.filter((name) => NOTICE_FILE.test(name)).map((name) => `${folder}/${name}`);
  const files = listTree(root, paths).filter((path) => !path.endsWith("/"));
  if (files.length > 0) return files.map(read).join("\n\n");

  const readme = names.find((name) => /^readme\.md$/i.test(name));
  return (readme && NOTICE_SECTION.exec(read(`${folder}/${readme}`))?.[1]) || "";
}

/**
 * @param {Library} library
 * @param {Library | undefined} example Another under the same licence, which does come with its text.
 * @returns {string}
 */
function describeBare({ folder, licence }, example) {
  const { author } = readPackage(folder);
  const sentences = [
    `This package declares the licence ${licence}, and comes without its text.`,
    author && `Its author is ${typeof author === "string" ? author : author.name}.`,
    example && `The same terms are printed in this file under ${example.name}.`,
  ];

  return sentences.filter(Boolean).join("\n");
}

/**
 * @param {string[]} partNames
 * @returns {string}
 */
export function describeNotices(partNames) {
  const libraries = bundledLibraries(partNames).map((library) => ({ ...library, notice: readNotice(library.folder) }));

  const sections = libraries.map((library) => {
    const { name, version, licence, parts, notice } = library;
    const example = libraries.find((other) => other.licence === licence && other.notice);
    return `${name} ${version} (${licence})\nIn: ${parts.join(", ")}\n\n${notice || describeBare(library, example)}`;
  });

  return `${[INTRODUCTION, ...sections].join(`\n\n${"=".repeat(80)}\n`)}\n`;
}
