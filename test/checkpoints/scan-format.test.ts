import { spawnSync } from "node:child_process";
import { hash } from "node:crypto";
import { statSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { zstdDecompressSync } from "node:zlib";
import { expect, test } from "vitest";
import { isSettled } from "../../src/host/broker/checkpoints/reader.ts";
import { waitFor } from "../../src/testkit/wait.ts";
import { openPlace } from "./place.ts";

/** The first release marked no scan with its format, and kept no metadata. */
function makeScanOld({ home, workspace }) {
  using database = new DatabaseSync(join(home, "checkpoints/checkpoints.db"));
  const scan = JSON.parse(String(database.prepare("SELECT entry FROM folders WHERE path = ?").get(workspace).entry));
  const { compressed, data } = database.prepare("SELECT * FROM blobs WHERE hash = ?").get(scan.tree);
  const text = Buffer.from(compressed ? zstdDecompressSync(data as Uint8Array) : (data as Uint8Array)).toString();

  const old = Buffer.from(JSON.stringify(JSON.parse(text), (key, value) => (key === "metadata" ? undefined : value)));
  const tree = hash("sha256", old, "base64url");
  database.prepare("INSERT INTO blobs VALUES (?, 0, ?)").run(tree, old);
  database.prepare("UPDATE folders SET entry = ?").run(JSON.stringify({ ...scan, tree, format: undefined }));
}

test("a scan by the first release is made anew, so that a rewind takes no attribute from a file", async ({ skip }) => {
  await using place = openPlace({ a: "old" });
  const python = (code) =>
    spawnSync("python3", ["-c", `import os; ${code}`], { cwd: place.workspace, encoding: "utf8" });
  skip(python('os.setxattr("a", "user.tag", b"red")').status !== 0, "This needs Python, and extended attributes");
  await waitFor("the file to settle", () => isSettled(statSync(join(place.workspace, "a"))));

  await place.turn("touch b");
  await place.restart();
  makeScanOld(place);

  await place.rewind(await place.turn("echo new > a"));
  expect([place.read("a"), python('print(os.getxattr("a", "user.tag"))').stdout]).toEqual(["old", "b'red'\n"]);
});
