import { existsSync } from "node:fs";
import { basename, join, relative } from "node:path";
import type { Home } from "../../base/home.ts";
import { Layers } from "../../broker/drafts/layers.ts";
import { DraftRecords } from "../../broker/drafts/records.ts";
import { ConversationRows } from "../../store/conversations.ts";
import { Database } from "../../store/database.ts";

/** Adds to a backup of the whole home what its drafts have only in their layers: commits, and files with no copy. */
export async function packDrafts(home: Home, database: Database, backup: string): Promise<void> {
  for (const { id, extra } of new ConversationRows(database).list({ withSubagents: true })) {
    const root = join(home.drafts, id);
    const inBackup = join(backup, relative(home.root, root));
    if (!extra.draft || !needsLayers(join(inBackup, basename(home.checkpointsFile)))) continue;

    const { folder, copy = folder } = extra.draft;
    await new Layers({ folder, shownAt: copy, root, bwrap: undefined, env: {} }).pack(inBackup);
  }
}

function needsLayers(checkpoints: string): boolean {
  if (!existsSync(checkpoints)) return false;
  using database = new Database(checkpoints, { readOnly: true });
  return new DraftRecords(database).needsLayers();
}
