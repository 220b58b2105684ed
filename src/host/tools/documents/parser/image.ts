import photon, { type PhotonImage } from "@silvia-odwyer/photon-node";
import type { Pictures } from "./exchange.ts";
import { MAX_IMAGE_BYTES, MAX_SIDE, MAX_TIFF_PAGES, noteOfPages, orientationOf, tiffPages } from "./image-format.ts";

/** Providers shrink what is larger, which would undo the cutting. */
const TILE_SIDE = 1568;
/** A line of text that one tile cuts through is whole in the next. */
const OVERLAP = 60;
const MAX_TILES = 10;
/** Below this scale, the text of a screenshot is hard to read. */
const LEGIBLE_SCALE = 0.7;

const MAX_PNG_BYTES = 1_000_000;
const JPEG_QUALITIES = [85, 65, 40, 15];
const ANIMATION_MARK = /^(GIF8.*NETSCAPE2\.0|RIFF.{4}WEBPVP8X.*ANIM|.PNG.*acTL)/s;

export function convertImage(bytes: Buffer): Pictures {
  const pages = tiffPages(bytes);
  if (pages.length < 2) return convertPage(bytes);

  const shown = pages.slice(0, MAX_TIFF_PAGES).map((page) => convertPage(page()));
  return { images: shown.flatMap(({ images }) => images), notes: [noteOfPages(pages.length)] };
}

function convertPage(bytes: Buffer): Pictures {
  const isPhoto = bytes[0] === 0xff;
  const pictures = prepare(photon.PhotonImage.new_from_byteslice(bytes), isPhoto, orientationOf(bytes));
  if (ANIMATION_MARK.test(bytes.toString("latin1", 0, 4096))) pictures.notes.push("Only its first frame is shown.");
  return pictures;
}

/** Scales it, turns it upright and, if it is long and narrow, cuts it into tiles. It uses up `source`. */
export function prepare(source: PhotonImage, isPhoto: boolean, orientation = 1): Pictures {
  const [width, height] = [source.get_width(), source.get_height()];
  const [long, short] = [Math.max(width, height), Math.min(width, height)];
  const isTiled = long > 2 * short && MAX_SIDE / long < LEGIBLE_SCALE;
  const longest = isTiled ? MAX_TILES * (TILE_SIDE - OVERLAP) + OVERLAP : MAX_SIDE;
  const scale = Math.min(1, longest / long, isTiled ? TILE_SIDE / short : 1);

  const image = turnUpright(scale < 1 ? shrink(source, scale) : source, orientation);
  const tiles = isTiled ? cut(image) : [image];
  const direction = image.get_height() > image.get_width() ? "top to bottom" : "left to right";
  const notes = [
    ...(orientation > 1 ? ["It is turned upright."] : []),
    ...(scale < 1 ? [`It is scaled to ${image.get_width()}×${image.get_height()}.`] : []),
    ...(isTiled ? [`It comes in ${tiles.length} overlapping pieces, from ${direction}.`] : []),
  ];

  const images = tiles.map((tile) => encode(tile, isPhoto));
  for (const used of new Set([image, ...tiles])) used.free();
  return { images, notes };
}

function shrink(source: PhotonImage, scale: number): PhotonImage {
  const scaled = (side: number): number => Math.max(1, Math.round(side * scale));
  const filter = scale < 0.5 ? photon.SamplingFilter.Triangle : photon.SamplingFilter.CatmullRom;
  const small = photon.resize(source, scaled(source.get_width()), scaled(source.get_height()), filter);
  source.free();
  return small;
}

function turnUpright(source: PhotonImage, orientation: number): PhotonImage {
  if (orientation < 2 || orientation > 8) return source;

  const [width, height] = [source.get_width(), source.get_height()];
  const isSideways = orientation >= 5;
  const flipsX = [2, 3, 7, 8].includes(orientation);
  const flipsY = [3, 4, 6, 7].includes(orientation);
  const from = new Uint32Array(source.get_raw_pixels().buffer);
  const to = new Uint32Array(from.length);
  source.free();

  for (let y = 0; y < height; y++) {
    for (let x = 0; x < width; x++) {
      const pixel = from[(flipsY ? height - 1 - y : y) * width + (flipsX ? width - 1 - x : x)] ?? 0;
      to[isSideways ? x * height + y : y * width + x] = pixel;
    }
  }
  return new photon.PhotonImage(new Uint8Array(to.buffer), isSideways ? height : width, isSideways ? width : height);
}

/** Into tiles of one size, along the longer side. */
function cut(image: PhotonImage): PhotonImage[] {
  const [width, height] = [image.get_width(), image.get_height()];
  const long = Math.max(width, height);
  const count = Math.ceil((long - OVERLAP) / (TILE_SIDE - OVERLAP));
  const step = Math.ceil((long - OVERLAP) / count);

  return Array.from({ length: count }, (_, index) => {
    const [start, end] = [index * step, Math.min(long, (index + 1) * step + OVERLAP)];
    return height > width ? photon.crop(image, 0, start, width, end) : photon.crop(image, start, 0, end, height);
  });
}

function encode(image: PhotonImage, isPhoto: boolean): Pictures["images"][number] {
  const png = isPhoto ? undefined : image.get_bytes();
  if (png && png.length <= MAX_PNG_BYTES) return { mimeType: "image/png", data: Buffer.from(png).toString("base64") };

  const opaque = onWhite(image);
  let jpeg: Uint8Array = new Uint8Array();
  for (const quality of JPEG_QUALITIES) {
    jpeg = opaque.get_bytes_jpeg(quality);
    if (jpeg.length <= MAX_IMAGE_BYTES) break;
  }
  opaque.free();
  return { mimeType: "image/jpeg", data: Buffer.from(jpeg).toString("base64") };
}

/** JPEG has no transparency, and what lies under it is mostly black, like the text on it. */
function onWhite(image: PhotonImage): PhotonImage {
  const pixels = image.get_raw_pixels();
  for (let at = 0; at < pixels.length; at += 4) {
    const opacity = (pixels[at + 3] ?? 255) / 255;
    if (opacity === 1) continue;

    for (let channel = at; channel < at + 3; channel++) {
      pixels[channel] = 255 - (255 - (pixels[channel] ?? 0)) * opacity;
    }
    pixels[at + 3] = 255;
  }
  return new photon.PhotonImage(pixels, image.get_width(), image.get_height());
}
