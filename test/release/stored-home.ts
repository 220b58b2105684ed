import { globSync, readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { gunzipSync, gzipSync } from "node:zlib";
import { writeFiles } from "../../src/testkit/folders.ts";

export const HOMES = join(import.meta.dirname, "../fixtures/homes");

/** Stands for the folder that holds the home and the workspace. */
const STORED_ROOT = "/stored-home";

/** Paths from that folder. Each is stored compressed. */
export const DATABASES = ["belay/belay.db", "belay/checkpoints/checkpoints.db"];

/** All are text. */
const OTHER_FILES = ["workspace/**", "belay/extensions/**", "belay/conversations/**"];

export function query(file, sql) {
  using database = new DatabaseSync(file, { readOnly: true });
  return database.prepare(sql).all();
}

export const formatOf = (file) => query(file, "PRAGMA user_version")[0].user_version;

/** Both databases have a format of their own. */
export const nameOfFormat = (root) => `format-${DATABASES.map((path) => formatOf(join(root, path))).join("-")}`;

export function readFiles(folder, patterns = ["**"]) {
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
  for (const [path, bytes] of Object.entries(files))
    files[path] = Buffer.from(`${bytes}`.replaceAll(root, STORED_ROOT));

  for (const path of DATABASES) {
    const copy = join(root, "copy.db");
    query(join(root, path), `VACUUM INTO '${copy}'`);
    movePaths(copy, root, STORED_ROOT);
    files[`${path}.gz`] = gzipSync(readFileSync(copy), { level: 9 });
    rmSync(copy);
  }
  return files;
}

export function unpackHome(name, root) {
  for (const [path, bytes] of Object.entries(readFiles(join(HOMES, name)))) {
    const plain = path.replace(/\.gz$/, "");
    writeFiles(root, { [plain]: plain === path ? `${bytes}`.replaceAll(STORED_ROOT, root) : gunzipSync(bytes) });
  }
  for (const path of DATABASES) movePaths(join(root, path), STORED_ROOT, root);
}
