import { randomBytes } from "node:crypto";
import { statSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { say } from "../../src/testkit/model-server/script.ts";

test.each(["INCREMENTAL", "NONE"])(
  "a delete gives its room back, search index included: auto_vacuum %s",
  async (mode) => {
    await using app = await startApp({ script: () => say(randomBytes(150_000).toString("base64")) });
    const file = join(app.home, "belay.db");
    const bytes = () => statSync(file).size + statSync(`${file}-wal`).size;
    const id = await app.start("Say a lot");
    await app.waitForEnd(id);
    using database = new DatabaseSync(file, { timeout: 10_000 });
    const queued = database.prepare("SELECT count(*) AS count FROM long_texts WHERE next_piece IS NOT NULL");
    await expect.poll(() => queued.get().count, { timeout: 20_000 }).toBe(0);
    if (mode === "NONE") database.exec("PRAGMA auto_vacuum = NONE; VACUUM");
    expect(bytes()).toBeGreaterThan(1_500_000);

    await app.api.deleteConversation({ params: { conversationId: id } });
    expect(bytes()).toBeLessThan(450_000);
  },
);
