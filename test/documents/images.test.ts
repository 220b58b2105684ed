import photon from "@silvia-odwyer/photon-node";
import { expect, test } from "vitest";
import { fitImages } from "../../src/host/models/image-budget.ts";
import { convertImage } from "../../src/host/tools/documents/parser/image.ts";
import { startApp } from "../../src/testkit/app.ts";
import { say } from "../../src/testkit/model-server/script.ts";
import { hex } from "../tools/bench.ts";
import { fixture, open } from "./bench.ts";

const HEIC = hex("00000018 66747970 68656963 00000000 6d696631 68656963");

/** White, with a black top left corner. */
function draw(width, height) {
  const pixels = new Uint8Array(width * height * 4).fill(255);
  for (let y = 0; y < 16; y++)
    for (let x = 0; x < 16; x++) pixels.fill(0, (y * width + x) * 4, (y * width + x) * 4 + 3);
  return new photon.PhotonImage(pixels, width, height);
}

const png = (width, height) => Buffer.from(draw(width, height).get_bytes());

/** Its size, and which of its corners are dark. */
function look({ data }) {
  const image = photon.PhotonImage.new_from_base64(data);
  const [width, height, pixels] = [image.get_width(), image.get_height(), image.get_raw_pixels()];
  const corners = {
    "top left": 0,
    "top right": width - 1,
    "bottom left": (height - 1) * width,
    "bottom right": width * height - 1,
  };
  return [`${width}×${height}`, ...Object.keys(corners).filter((name) => pixels[corners[name] * 4] < 128)].join(" ");
}

test.each([
  [2, "64×32 top right"],
  [3, "64×32 bottom right"],
  [4, "64×32 bottom left"],
  [5, "32×64 top left"],
  [6, "32×64 top right"],
  [7, "32×64 bottom right"],
  [8, "32×64 bottom left"],
])("a photo with the orientation %i is turned upright", (orientation, seen) => {
  const exif = hex(
    `FFD8 FFE1 0022 457869660000 4D4D002A 00000008 0001 0112 0003 00000001 000${orientation}0000 00000000`,
  );
  const photo = Buffer.concat([exif, draw(64, 32).get_bytes_jpeg(90).subarray(2)]);
  expect(convertImage(photo).images.map(look)).toEqual([seen]);
});

test.each([
  ["corner.bmp", ["64×32 top left"], []],
  ["corner.webp", ["64×32 top left"], []],
  ["corner.gif", ["64×32 top left"], ["Only its first frame is shown."]],
  ["corner.tiff", ["64×32 top left", "64×32 top right"], ["Of its 2 pages, you get all."]],
])("%s becomes PNG", (name, seen, notes) => {
  const converted = convertImage(fixture(name));
  expect(converted.images.map(look)).toEqual(seen);
  expect(converted).toMatchObject({ notes, images: seen.map(() => ({ mimeType: "image/png" })) });
});

test("a large image is scaled, and a long one is cut and keeps its scale", () => {
  expect(convertImage(png(2400, 60)).images.map(look)).toEqual(["2000×50 top left"]);
  expect(convertImage(png(60, 9000)).images.map(look)).toEqual(["60×1550 top left", ...Array(5).fill("60×1550")]);
});

test.each([
  ["cannot be shown. Save it as PNG or JPEG", HEIC],
  ["damaged", png(64, 64).subarray(0, 60)],
  [
    "over 52 megapixels",
    Buffer.concat([png(16, 16).subarray(0, 16), hex("00004000 00004000"), png(16, 16).subarray(24)]),
  ],
])("an image that cannot be sent says why: %s", async (message, content) => {
  await expect(open(content).read()).rejects.toThrow(message);
});

test("attachments reach the model, and it and the person hear of those that do not", async () => {
  const small = Object.fromEntries(Array.from({ length: 20 }, (_, index) => [`${index}.png`, png(16, 16)]));
  const files = { "a.bmp": fixture("corner.bmp"), "b.heic": HEIC, ...small };
  await using app = await startApp({
    files,
    script: [say("Seen")],
    config: ({ baseUrl }) => ({
      routes: { local: { api: "openai-completions", baseUrl, models: [{ id: "m1", input: ["text", "image"] }] } },
    }),
  });
  const { stderr } = await app.run(["Look", ...Object.keys(files).flatMap((name) => ["--attach", name])]);

  const { content } = app.model.requests[0].body.messages.at(-1);
  expect(content.filter(({ image_url }) => image_url?.url.startsWith("data:image/png"))).toHaveLength(20);
  for (const told of [content[0].text, stderr])
    expect(told).toMatch(/b\.heic is an image.*19\.png\. A message holds 20/s);
});

const model = (provider) => ({ id: "m", provider, baseUrl: "", input: ["text", "image"] });
const round = (...sizes) => [
  { role: "assistant", content: [] },
  { role: "toolResult", content: sizes.map((size) => ({ type: "image", data: "x".repeat(size) })) },
];
const pattern = ({ messages }) =>
  messages.flatMap(({ content }) => content.map(({ type }) => (type === "image" ? "#" : "."))).join("");

test("the oldest images go in steps, each of which is told once", () => {
  const history = [];
  const requests = Array.from({ length: 10 }, () => {
    history.push(...round(10));
    const fitted = fitImages(model("groq"), history);
    return pattern(fitted) + (fitted.notice ? "!" : "");
  });
  expect(requests.slice(4)).toEqual(["#####", "....##!", "....###", "....####", "....#####", "........##!"]);
});

test.each([
  ["too many bytes", "lab", [...round(4e6), ...round(4e6), ...round(4e6), ...round(4e6)], "...#"],
  ["new ones that fit", "groq", [...round(1, 1), ...round(1, 1, 1, 1)], "..####"],
  ["too many new ones", "groq", round(1, 1, 1, 1, 1, 1), ".#####"],
  ["one that is too large", "lab", round(1, 6e6), "#."],
])("images are fitted to the provider: %s", (_, provider, history, kept) => {
  expect(pattern(fitImages(model(provider), history))).toBe(kept);
});

test.each([
  ["group4.tiff", ["1568×784 top left", "1568×784 top right"]],
  ["group3.tiff", ["1568×1568 top left"]],
])("a scanner's %s is seen", async (name, seen) => {
  const { images } = await open(fixture(name)).run("read", { path: "file" });
  expect(images.map(look)).toEqual(seen);
});
