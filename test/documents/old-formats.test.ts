import { expect, test } from "vitest";
import { findLibreOffice } from "../../src/host/tools/documents/libreoffice.ts";
import { fixture, open } from "./bench.ts";

const withLibreOffice = test.skipIf(process.platform !== "linux" || !findLibreOffice());
const read = (bytes) => open(bytes, { libreOffice: true }).read();

withLibreOffice.each([
  ["contract.doc", ["Pay within ~~30~~60 days.", "[Deleted: 100][Inserted: 250]", "| North | 10 |  | 55 |", "שלום"]],
  ["prices.xls", ["| Days | ~~30~~60 |", "| Double | 80 |", "B9 =B2*2", "[Shop](https://example.com/shop)"]],
  ["pitch.ppt", ["seats on 10<sup>2</sup> metres", "| Team |  | 55 |", "[Notes: Do not promise May.]"]],
])("%s is read through LibreOffice, in the sandbox", async (name, expected) => {
  const text = await read(fixture(name));
  for (const part of expected) expect(text).toContain(part);
});

withLibreOffice("one that is cut short is not read as plain text", async () => {
  const damaged = Buffer.concat([fixture("contract.doc").subarray(0, 600), Buffer.from("WordDocument\0", "utf16le")]);
  await expect(read(damaged)).rejects.toThrow("LibreOffice could not open it");
});
