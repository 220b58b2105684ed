import { spawnSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { Unreadable } from "./draft.ts";
import type { Limits } from "./exchange.ts";

// It runs only in a sandbox whose /tmp is its own, and all of whose processes end with it.

/** With the name of a stream that shows each. One file may have another embedded, so that is only a likelihood. */
const TARGETS = { pptx: "PowerPoint Document", docx: "WordDocument", xlsx: "Workbook" };

/** Has LibreOffice save a DOC, XLS, XLSB or PPT file in the format that followed it. */
export function convert(bytes: Uint8Array, libreOffice: string, limits: Limits): Uint8Array {
  const content = Buffer.from(bytes.buffer);
  const likely = Object.entries(TARGETS).filter(([, stream]) => content.includes(`${stream}\0`, 0, "utf16le"));
  writeFileSync("/tmp/file", content);

  for (const target of new Set([...likely.map(([target]) => target), "xlsx"])) {
    // Left to guess, it would take a damaged file for plain text.
    const filter = target === "docx" ? ["--infilter=MS Word 97"] : [];
    const saved = saveAs(target, filter, libreOffice, limits);
    if (saved) return saved;
  }
  throw new Unreadable("unconverted");
}

/** The pages of a document, as a PDF in base64. */
export function print(bytes: Uint8Array, libreOffice: string, limits: Limits): string {
  writeFileSync("/tmp/file", bytes);

  const saved = saveAs("pdf", [], libreOffice, limits);
  if (!saved) throw new Unreadable("unprinted");
  return saved.toString("base64");
}

function saveAs(target: string, options: string[], libreOffice: string, limits: Limits): Buffer | undefined {
  const args = ["--headless", "--norestore", ...options, "--convert-to", target, "--outdir", "/tmp", "/tmp/file"];
  const limited = `ulimit -d ${limits.memoryBytes / 1024} && ulimit -f ${limits.unpackedBytes / 512} && exec "$@"`;
  spawnSync("/bin/sh", ["-c", limited, "sh", libreOffice, ...args], {
    env: { HOME: "/tmp", PATH: "/usr/bin:/bin", LANG: "C.UTF-8" },
    stdio: "ignore",
  });
  return existsSync(`/tmp/file.${target}`) ? readFileSync(`/tmp/file.${target}`) : undefined;
}
