import type { Pictures } from "./exchange.ts";
import { directoriesOf, isTiff, MAX_TIFF_PAGES, noteOfPages, valuesAt } from "./image-format.ts";

const TAGS = {
  width: 256,
  height: 257,
  compression: 259,
  photometric: 262,
  fillOrder: 266,
  stripOffsets: 273,
  rowsPerStrip: 278,
  stripBytes: 279,
  xResolution: 282,
  yResolution: 283,
  group3Options: 292,
};
const [GROUP_3, GROUP_4] = [3, 4];

/** Whether it is a TIFF file as fax machines and document scanners pack it, which the decoder of images cannot read. */
export function isFax(bytes: Buffer): boolean {
  const [first] = isTiff(bytes) ? directoriesOf(bytes) : [];
  return first !== undefined && [GROUP_3, GROUP_4].includes(valuesAt(bytes, first, TAGS.compression)[0] ?? 0);
}

/** PDF packs scans in the same way, so the pages go into one as they are, and `draw` draws that. */
export function convertFax(bytes: Buffer, draw: (pdf: Uint8Array, pages: number[]) => Pictures): Pictures {
  const directories = directoriesOf(bytes);
  const objects = ["<</Type/Catalog/Pages 2 0 R>>", ""];
  const add = (object: string): string => `${objects.push(object)} 0 R`;

  const pages = directories.slice(0, MAX_TIFF_PAGES).map((directory) => addPage(bytes, directory, add));
  objects[1] = `<</Type/Pages/Count ${pages.length}/Kids[${pages.join(" ")}]>>`;

  const body = objects.map((object, index) => `${index + 1} 0 obj\n${object}\nendobj\n`).join("");
  const pdf = Buffer.from(`%PDF-1.4\n${body}trailer<</Root 1 0 R>>`, "latin1");
  const numbers = pages.map((_, index) => index + 1);
  const { images, notes } = draw(pdf, numbers);
  return { images, notes: pages.length > 1 ? [noteOfPages(directories.length), ...notes] : notes };
}

function addPage(bytes: Buffer, directory: number, add: (object: string) => string): string {
  const values = (tag: keyof typeof TAGS): number[] => valuesAt(bytes, directory, TAGS[tag]);
  const value = (tag: keyof typeof TAGS, otherwise = 0): number => values(tag)[0] || otherwise;
  const stream = (keys: string, data: string): string =>
    add(`<<${keys}/Length ${data.length}>>stream\n${data}\nendstream`);
  if (![GROUP_3, GROUP_4].includes(value("compression"))) throw new Error("Its pages are packed in different ways.");

  const [width, height, lengths] = [value("width"), value("height"), values("stripBytes")];
  const step = Math.min(value("rowsPerStrip", height), height);
  // A fax's dots may be twice as tall as they are wide.
  const stretch = Math.round(value("xResolution", 1) / value("yResolution", 1)) || 1;
  const coding = value("compression") === GROUP_4 ? -1 : value("group3Options") & 1;

  const strips = values("stripOffsets").map((offset, index) => {
    const rows = Math.min(step, height - index * step);
    const packed = bytes.subarray(offset, offset + (lengths[index] ?? 0));
    const data = Buffer.from(value("fillOrder") === 2 ? packed.map(reverseBits) : packed).toString("latin1");
    const image = stream(
      `/Subtype/Image/Width ${width}/Height ${rows}/BitsPerComponent 1/ColorSpace/DeviceGray/Filter/CCITTFaxDecode` +
        `/DecodeParms<</K ${coding}/Columns ${width}/Rows ${rows}/BlackIs1 ${value("photometric") === 1}>>`,
      data,
    );
    const place = `${width} 0 0 ${rows * stretch} 0 ${(height - index * step - rows) * stretch}`;
    return { named: `/S${index} ${image}`, drawn: `q ${place} cm /S${index} Do Q` };
  });
  if (strips.length === 0) throw new Error("It has no strips.");

  const contents = stream("", strips.map(({ drawn }) => drawn).join("\n"));
  const resources = `<</XObject<<${strips.map(({ named }) => named).join("")}>>>>`;
  return add(
    `<</Type/Page/Parent 2 0 R/MediaBox[0 0 ${width} ${height * stretch}]/Resources${resources}/Contents ${contents}>>`,
  );
}

function reverseBits(byte: number): number {
  let reversed = 0;
  for (let bit = 0; bit < 8; bit++) reversed = (reversed << 1) | ((byte >> bit) & 1);
  return reversed;
}
