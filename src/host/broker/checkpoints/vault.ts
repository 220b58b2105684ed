import { BlobRows } from "../../store/checkpoint-blobs.ts";
import { openCheckpointDatabase } from "../../store/checkpoint-database.ts";
import type { Database } from "../../store/database.ts";
import { Copies } from "./copies.ts";
import { SetRows } from "./sets.ts";

const MAX_ATTEMPTS = 5;

export interface Limits {
  maxFileBytes: number;
  maxTotalBytes: number;
  /** Files, links and folders in one scanned folder. */
  maxEntries: number;
}

/** The checkpoints' own database. */
export class Vault {
  readonly database: Database;
  readonly blobs: BlobRows;
  readonly sets: SetRows;
  readonly copies: Copies;

  constructor(file: string) {
    this.database = openCheckpointDatabase(file);
    this.blobs = new BlobRows(this.database);
    this.sets = new SetRows(this.database);
    this.copies = new Copies(this.blobs);
  }

  /**
   * Reads files, then records the result in one transaction. Until then nothing names the new copies, and a collection
   * in any process may remove them; the reading is repeated if there was one.
   */
  async capture<Result>(read: () => Promise<Result>, record: (result: Result) => void): Promise<Result> {
    for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
      const { generation } = this.blobs.collection();
      const isIntact = (): boolean => this.blobs.collection().generation === generation;

      try {
        const result = await read();
        this.copies.flush();
        const recorded = this.database.transaction(() => {
          if (!isIntact()) return false;
          record(result);
          return true;
        });
        if (recorded) return result;
      } catch (error) {
        if (isIntact()) throw error;
      }
    }
    throw new Error("Old checkpoints were being cleared away the whole time.");
  }
}
