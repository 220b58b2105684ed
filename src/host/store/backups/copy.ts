import { once } from "node:events";
import { rmSync, statSync, writeFileSync } from "node:fs";
import { BelayError } from "../../../protocol/failure.ts";
import { Database } from "../database.ts";
import { damaged, explain, isDamage } from "../errors.ts";

/** SQLite checks its own structure, but not the text in it, which a bad sector can spoil just as well. */
const FIND_DAMAGE = `
  SELECT integrity_check AS problem FROM pragma_integrity_check WHERE integrity_check != 'ok'
  UNION ALL SELECT 'an event is unreadable' FROM events WHERE NOT json_valid(data)
  UNION ALL SELECT 'a conversation is unreadable' FROM conversations WHERE NOT (json_valid(extra) AND json_valid(state))
  UNION ALL SELECT 'a message is unreadable' FROM messages WHERE NOT json_valid(content)
  UNION ALL SELECT 'a run is unreadable' FROM runs WHERE NOT json_valid(data)
  UNION ALL SELECT 'an agent''s history is unreadable' FROM agent_entries WHERE NOT json_valid(data)
  LIMIT 1`;

const QUERY_THREAD = `
  const { parentPort, workerData: { file, sql, values } } = process.getBuiltinModule("node:worker_threads");
  const database = new (process.getBuiltinModule("node:sqlite").DatabaseSync)(file, { readOnly: true, timeout: 10000 });
  let row;
  try {
    row = database.prepare(sql).get(...values);
  } finally {
    database.close();
  }
  parentPort.postMessage(row);`;

/** Below this, starting a thread takes longer than the copy. */
const SMALL_BYTES = 2 ** 21;

type Finding = { problem: string } | undefined;

/** Reads all of the database, and throws if any of it is damaged. */
export function checkWhole(database: Database, advise: () => string): void {
  const finding = database.get<Finding>(FIND_DAMAGE);
  if (finding) throw damaged(database.file, `is damaged (${finding.problem})`, advise());
}

/** Makes a private, checked copy of `source` as it stands at one moment. A copy that fails is removed. */
export function copyChecked(source: string, target: string, advise: () => string): void {
  try {
    createPrivate(target);
    using original = new Database(source, { readOnly: true, advise });
    original.run("VACUUM INTO ?", target);

    using copy = new Database(target, { readOnly: true });
    checkWhole(copy, advise);
  } catch (error) {
    throw giveUp(error, source, target, advise);
  }
}

/** As `copyChecked`, on another thread: SQLite's calls block, and a large database would hold up every turn. */
export async function copyCheckedAside(source: string, target: string, advise: () => string): Promise<void> {
  const sizeOf = (file: string): number => statSync(file, { throwIfNoEntry: false })?.size ?? 0;
  if (sizeOf(source) + sizeOf(`${source}-wal`) < SMALL_BYTES) return copyChecked(source, target, advise);

  try {
    createPrivate(target);
    await queryAside(source, "VACUUM INTO ?", target);

    const finding = await queryAside(target, FIND_DAMAGE);
    if (finding) throw damaged(source, `is damaged (${finding.problem})`, advise());
  } catch (error) {
    throw giveUp(explain(error, source), source, target, advise);
  }
}

/** SQLite would make the file readable by all. It gives a database's side files the database's own mode. */
export function createPrivate(file: string): void {
  for (const suffix of ["", "-journal", "-wal", "-shm"]) rmSync(file + suffix, { force: true });
  writeFileSync(file, "", { mode: 0o600, flag: "wx" });
}

async function queryAside(file: string, sql: string, ...values: string[]): Promise<Finding> {
  const { Worker } = await import("node:worker_threads");
  const thread = new Worker(QUERY_THREAD, {
    eval: true,
    execArgv: ["--no-warnings"],
    workerData: { file, sql, values },
  });
  const [row] = await once(thread, "message");
  return row;
}

/** Damage is the source's, wherever it showed. Any other trouble is with writing the copy. */
function giveUp(error: unknown, source: string, target: string, advise: () => string): BelayError {
  rmSync(target, { force: true });
  if (isDamage(error)) return damaged(source, "is damaged", advise(), error);

  const { message } = ((error as Error).cause ?? error) as Error;
  const failure = { code: "COPY_FAILED", message: `Cannot copy ${source} to ${target} (${message}).` };
  const hint = "Check that the folder can be written to, and that its disk has space.";
  return new BelayError({ layer: "store", ...failure, hint }, { cause: error });
}
