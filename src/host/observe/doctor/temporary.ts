import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** Private to the user, outside Belay's home, and removed also when the process exits early. */
export function makeTemporaryFolder(): { path: string } & Disposable {
  const path = realpathSync(mkdtempSync(join(tmpdir(), "belay-doctor-")));

  function remove(): void {
    process.off("exit", remove);
    rmSync(path, { recursive: true, force: true });
  }

  process.on("exit", remove);
  return { path, [Symbol.dispose]: remove };
}
