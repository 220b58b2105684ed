import { globSync, readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { gunzipSync, gzipSync } from "node:zlib";
import { root as checkout } from "../../scripts/build/files.js";
import { writeFiles } from "../../src/testkit/folders.ts";
import { startWithPuppet } from "../agents/acp/agents.ts";
import { installStandIn } from "../agents/subjects.ts";

export const HOMES = join(import.meta.dirname, "../fixtures/homes");

/** Stands for the folder that holds the home and the workspace. */
const STORED_ROOT = "/stored-home";

/** Agents are told where the built-in skills are. */
const STORED_CHECKOUT = "/opt/belay/";

/** Paths from that folder. Each is stored compressed. */
export const DATABASES = ["belay/belay.db", "belay/checkpoints/checkpoints.db"];

/** Those, and each draft's. Its layers are left out, since Belay makes them again from this record. */
const databasesIn = (root) => [...DATABASES, ...globSync("belay/drafts/*/*.db", { cwd: root })];

/** The messages of each finished conversation, as the build that made the home showed them. */
export const SHOWN = "shown.json";

const OTHER_FILES = [
  "workspace/**",
  "workspace/*/.aionrs/sessions/**",
  "user/.puppet/history.jsonl",
  "belay/extensions/**",
  "belay/conversations/**",
  "belay/memory/user.md",
];

export const PICTURE = Buffer.from(
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==",
  "base64",
);

/** The workspace before the story begins. `long.txt` is large enough for its checkpoint to be compressed. */
export const FIRST_FILES = {
  "shelf/stock.txt": "3 jars\n",
  "tools/service.conf": "workers = 4\n",
  "tools/long.txt": "\ufeffA line of text\r\n".repeat(200),
  "tools/old/picture.png": PICTURE,
};

/** Settings are not stored with a home, so its maker and its tests share these. */
export async function startForStoredHome(options) {
  const app = await startWithPuppet(options);
  installStandIn(app);

  const config = JSON.parse(readFileSync(join(app.home, "config.json"), "utf8"));
  config.routes.local.models = [{ id: "m1", contextWindow: 20_000, input: ["text", "image"] }];
  writeFiles(app.home, { "config.json": JSON.stringify(config) });
  return app;
}

/** Keeps every other byte, also in a file that is not text. */
const replaceBytes = (bytes, from, to) => Buffer.from(bytes.toString("latin1").replaceAll(from, to), "latin1");

export function query(file, sql) {
  using database = new DatabaseSync(file, { readOnly: true });
  return database.prepare(sql).all();
}

export const formatOf = (file) => query(file, "PRAGMA user_version")[0].user_version;

/** Both databases have a format of their own. */
export const nameOfFormat = (root) => `format-${DATABASES.map((path) => formatOf(join(root, path))).join("-")}`;

export function readFiles(folder, patterns = ["**", "**/.*/**"]) {
  const paths = globSync(patterns, { cwd: folder }).filter((path) => statSync(join(folder, path)).isFile());
  return Object.fromEntries(paths.sort().map((path) => [path, readFileSync(join(folder, path))]));
}

/** It knows no table, so that it works for every format. */
function movePaths(file, from, to) {
  using database = new DatabaseSync(file, { enableForeignKeyConstraints: false });
  const columns = database.prepare(`
    SELECT list.name AS tableName, info.name AS columnName
    FROM pragma_table_list AS list, pragma_table_info(list.name) AS info
    WHERE list.type = 'table' AND list.name NOT LIKE 'sqlite%' AND info.type = 'TEXT'`);

  database.exec("BEGIN");
  for (const { tableName, columnName } of columns.all()) {
    const column = `"${columnName}"`;
    const update = `UPDATE ${tableName} SET ${column} = replace(${column}, :from, :to) WHERE instr(${column}, :from)`;
    database.prepare(update).run({ from, to });
  }
  database.exec("COMMIT; VACUUM");
}

/** The files of a fixture, from the folders of an app that is not running. */
export function packHome(root) {
  const files = readFiles(root, OTHER_FILES);
  for (const [path, bytes] of Object.entries(files)) {
    files[path] = replaceBytes(replaceBytes(bytes, root, STORED_ROOT), checkout, STORED_CHECKOUT);
  }
  files[`${SHOWN}.gz`] = gzipSync(replaceBytes(readFileSync(join(root, SHOWN)), root, STORED_ROOT));

  for (const path of databasesIn(root)) {
    const copy = join(root, "copy.db");
    query(join(root, path), `VACUUM INTO '${copy}'`);
    movePaths(copy, root, STORED_ROOT);
    movePaths(copy, checkout, STORED_CHECKOUT);
    files[`${path}.gz`] = gzipSync(readFileSync(copy), { level: 9 });
    rmSync(copy);
  }
  return files;
}

export function unpackHome(name, root) {
  for (const [path, bytes] of Object.entries(readFiles(join(HOMES, name)))) {
    const plain = path.replace(/\.gz$/, "");
    const content = plain === path ? bytes : gunzipSync(bytes);
    writeFiles(root, { [plain]: plain.endsWith(".db") ? content : replaceBytes(content, STORED_ROOT, root) });
  }
  for (const path of databasesIn(root)) movePaths(join(root, path), STORED_ROOT, root);
}
