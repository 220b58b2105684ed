import { readFileSync } from "node:fs";
import { join } from "node:path";
import { TextReader, Uint8ArrayWriter, ZipWriter } from "@zip.js/zip.js";
import { openSandbox } from "../../src/host/sandbox/open.ts";
import { createDocuments, LIMITS } from "../../src/host/tools/documents/documents.ts";
import { workbench } from "../tools/bench.ts";

export const fixture = (name) => readFileSync(join(import.meta.dirname, "fixtures", name));

const env = { PATH: process.env.PATH, BELAY_BWRAP: process.env.BELAY_BWRAP };
const sandbox = await openSandbox({ env, log: { info() {}, warn() {}, error() {} } });

/** The file tools, with the built parser in its sandbox, on a workspace that holds `content` as "file". */
export function open(content, { images = true, libreOffice = false, ...limits } = {}, onStart = (_child) => {}) {
  const started = [];
  function startWorker(...order) {
    const child = sandbox.startWorker(...order);
    started.push(child);
    onStart(child);
    return child;
  }

  // Belay runs LibreOffice only under bubblewrap, so the tests are the same whether or not it is installed.
  const status = libreOffice ? sandbox.status : { kind: "seatbelt" };
  const dist = join(import.meta.dirname, "../../dist");
  const documents = createDocuments({ ...sandbox, status, startWorker }, dist, { ...LIMITS, ...limits });
  const bench = workbench({ file: content }, { documents, images });
  return { ...bench, documents, started, read: (args = {}) => bench.say("read", { path: "file", ...args }) };
}

export async function wordFile(xml) {
  const zip = new ZipWriter(new Uint8ArrayWriter(), { useWebWorkers: false });
  await zip.add("_rels/.rels", new TextReader('<R><Relationship Type="x/officeDocument" Target="d.xml"/></R>'));
  await zip.add("d.xml", new TextReader(xml));
  return zip.close();
}

const VERTICAL_FONT = `<</Type/Font/Subtype/Type0/BaseFont/HeiseiMin-W3/Encoding/UniJIS-UCS2-V/DescendantFonts[<<
/Type/Font/Subtype/CIDFontType0/BaseFont/HeiseiMin-W3/CIDSystemInfo<</Registry(Adobe)/Ordering(Japan1)/Supplement 2>>
/FontDescriptor<</Type/FontDescriptor/FontName/HeiseiMin-W3/Flags 6/Ascent 880/Descent -120>>>>]>>`;

/** A PDF whose pages have these drawing commands, with Helvetica as the font F and vertical Japanese as V. */
export function pdfFile(pages) {
  const objects = [
    "<</Type/Catalog/Pages 2 0 R>>",
    `<</Type/Pages/Count ${pages.length}/Kids[${pages.map((_, index) => `${4 + 2 * index} 0 R`).join(" ")}]>>`,
    "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
    ...pages.flatMap((commands, index) => [
      `<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Resources<</Font<</F 3 0 R/V ${VERTICAL_FONT}>>>>/Contents ${5 + 2 * index} 0 R>>`,
      `<</Length ${commands.length}>>stream\n${commands}\nendstream`,
    ]),
  ];
  return `%PDF-1.4\n${objects.map((body, index) => `${index + 1} 0 obj\n${body}\nendobj\n`).join("")}trailer<</Root 1 0 R>>`;
}
