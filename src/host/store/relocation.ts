import { existsSync, globSync, readdirSync, readFileSync } from "node:fs";
import { join, sep } from "node:path";
import writeFileAtomic from "write-file-atomic";
import type { ConversationId } from "../../protocol/ids.ts";
import { conversationFolders, type Home } from "../base/home.ts";
import { takeSoleUse } from "../base/locks.ts";
import { type Move, movePaths } from "../base/paths.ts";
import { Database, isDamage } from "./database.ts";

/** Streamed text is found by its offsets, so its length may not change. */
const NOT_STREAMED: Record<string, string> = {
  events: `type != 'message.delta'
    AND NOT (type = 'message.added' AND data ->> 'position' = 'left' AND data ->> '$.body.type' != 'tool_group')`,
  messages: "NOT (position = 'left' AND type != 'tool_group')",
};

/** How a row of the checkpoints' database belongs to a conversation, by the column that says so. */
const OF_CONVERSATION: Record<string, string> = {
  conversation_id: "conversation_id = ?2",
  set_id: "set_id IN (SELECT id FROM sets WHERE conversation_id = ?2)",
  call_id: "call_id IN (SELECT calls.id FROM calls JOIN sets ON sets.id = set_id WHERE conversation_id = ?2)",
};

/** Paths that Belay made in a conversation's own folders, which show where the home was then. */
const OWN_PATHS = `
  SELECT id, extra ->> 'workspace' AS path FROM conversations WHERE extra ->> 'ownWorkspace'
  UNION SELECT conversations.id, atom FROM conversations, json_tree(state, '$.queue') WHERE fullkey LIKE '%.files[%]'
  UNION SELECT conversation_id, atom FROM messages, json_tree(content)
    WHERE instr(content, conversation_id) AND (key = 'outputFile' OR fullkey LIKE '$.attachedFiles[%]')`;

/**
 * Once a home has been moved or copied, turns every stored path into its old place into one into itself. Stored paths
 * stay whole, so that reading and writing them costs nothing. Cut short, it is repeated at the next start.
 */
export function followMovedHome(home: Home, database: Database): void {
  const noted = existsSync(home.locationFile) ? readFileSync(home.locationFile, "utf8") : "";
  if (noted === home.root) return;

  const from = [...new Set([noted, ...findEarlierRoots(database)])].filter((root) => root && root !== home.root);
  if (from.length > 0) {
    using _soleUse = takeSoleUse(home, "moved");
    const move = { from, to: home.root, only: foldersIn(home) };
    moveInCheckpoints(home, move);
    moveInFiles(home.root, ["skills.json", "conversations/*/protected/*.json"], move);
    moveInTables(database, move, (table) => NOT_STREAMED[table] ?? "true");
  }

  try {
    writeFileAtomic.sync(home.locationFile, home.root, { mode: 0o600, fsync: false });
  } catch {
    // On a full disk the next start looks again.
  }
}

/** Makes a conversation's checkpoints, and its copies of protected files, stand for the files in another folder. */
export function followMovedFolder(home: Home, id: ConversationId, move: Move): void {
  moveInCheckpoints(home, move, id);
  moveInFiles(conversationFolders(home, id).root, ["protected/*.json"], move);
}

/** Those that a stored path can lead into. A home that was restored from a database alone lacks them yet. */
function foldersIn({ root, logs, locks, backups }: Home): string[] {
  const names = readdirSync(root, { withFileTypes: true }).flatMap((found) => (found.isFile() ? [] : [found.name]));
  return ["conversations", "skills", ...names.filter((name) => ![logs, locks, backups].includes(join(root, name)))];
}

/** For a home that has no note of its place, and a database that was restored from another home. */
function findEarlierRoots(database: Database): string[] {
  return database.all<{ id: string; path: unknown }>(OWN_PATHS).flatMap(({ id, path }) => {
    const end = String(path).indexOf(sep + join("conversations", id) + sep);
    return end > 0 ? [String(path).slice(0, end)] : [];
  });
}

function moveInCheckpoints({ checkpointsFile }: Home, move: Move, id?: ConversationId): void {
  if (!existsSync(checkpointsFile)) return;

  const ofConversation = (_: string, columns: string[]): string | undefined =>
    columns.map((column) => OF_CONVERSATION[column]).find(Boolean);
  try {
    using database = new Database(checkpointsFile);
    moveInTables(database, move, id ? ofConversation : () => "true", ...(id ? [id] : []));
  } catch (error) {
    // No rewind can use it then, and everything else can go on.
    if (!isDamage(error)) throw error;
  }
}

/** It knows no table, so a new one is covered too. `rowsOf` gives the condition for a table's rows, or nothing to skip it. */
function moveInTables(
  database: Database,
  move: Move,
  rowsOf: (table: string, columns: string[]) => string | undefined,
  ...values: string[]
): void {
  const columns = database.all<{ tableName: string; name: string; type: string }>(`
    SELECT list.name AS tableName, info.name, info.type FROM pragma_table_list AS list, pragma_table_info(list.name) AS info
    WHERE list.type = 'table' AND list.name NOT LIKE 'sqlite%'`);
  const spellings = JSON.stringify(move.from.flatMap((path) => [path, JSON.stringify(path).slice(1, -1)]));
  database.define("moved", (text) => moveInText(String(text), move));

  database.transaction(() => {
    for (const [table, all] of Map.groupBy(columns, ({ tableName }) => tableName)) {
      const condition = rowsOf(
        table,
        all.map(({ name }) => name),
      );
      for (const { name } of condition ? all.filter(({ type }) => type === "TEXT") : []) {
        const mentions = `EXISTS (SELECT 1 FROM json_each(?1) AS old WHERE instr("${table}"."${name}", old.value))`;
        const sql = `UPDATE OR REPLACE "${table}" SET "${name}" = moved("${name}") WHERE ${mentions} AND ${condition}`;
        database.run(sql, spellings, ...values);
      }
    }
  });
}

function moveInFiles(folder: string, patterns: string[], move: Move): void {
  for (const file of globSync(patterns, { cwd: folder }).map((name) => join(folder, name))) {
    const text = readFileSync(file, "utf8");
    const moved = moveInText(text, move);
    if (moved !== text) writeFileAtomic.sync(file, moved);
  }
}

function moveInText(text: string, move: Move): string {
  try {
    return JSON.stringify(movePaths(JSON.parse(text), move));
  } catch {
    return movePaths(text, move);
  }
}
