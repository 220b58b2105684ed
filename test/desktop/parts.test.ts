import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { newsOf } from "../../src/client/away/notifications/news.ts";
import { createBridge } from "../../src/desktop/bridge.ts";
import { explainLoadFailure } from "../../src/desktop/native/load-failure.ts";
import { startApp } from "../../src/testkit/app.ts";

const conversation = (status, state = {}) => ({
  status,
  state: { waiting: 0, unresolved: 0, queue: [], lastOutcome: null, ...state },
});
const queue = [{ id: "1", text: "Next" }];

test.for([
  ["an approval", conversation("running", { waiting: 1 }), "waiting"],
  ["a finished run", conversation("finished", { lastOutcome: "finished" }), "finished"],
  ["a failure that holds up the queue", conversation("error", { lastOutcome: "failed", queue }), "failed"],
  ["a pause", conversation("finished", { lastOutcome: "paused" }), "paused"],
  [
    "a queue that goes straight on",
    conversation("finished", { lastOutcome: "finished", queue, resumesAt: 1 }),
    undefined,
  ],
  ["Stop", conversation("finished", { lastOutcome: "stopped" }), undefined],
  ["progress", conversation("running"), undefined],
])("the news of %s, which is told once", ([, after, news]) => {
  expect([newsOf(conversation("running"), after), newsOf(after, after)]).toEqual([news, undefined]);
});

test("a frame, which lacks the top page's key, cannot open a window", () => {
  const opened = [];
  const origin = "http://belay.test";
  const bridge = createBridge({ origin, post: "post", openWindow: (url) => opened.push(url) });
  const key = bridge.script.match(/post\("(.+?)"/)[1];
  const link = (path) => JSON.stringify({ kind: "link", url: origin + path });

  bridge.receive("x".repeat(key.length) + link("/frame"));
  bridge.receive(key + link("/top"));
  expect(opened).toEqual([`${origin}/top`]);
});

test.for([
  ["/lib/libc.so.6: version `GLIBC_2.39' not found (required by webview.node)", "needs glibc 2.39"],
  ["libxdo.so.3: cannot open shared object file: No such file or directory", "libxdo.so.3 is missing"],
  ["Cannot find module '@webviewjs/webview-linux-x64-gnu'", "is not installed"],
])("the loader's %s is explained", ([said, explanation]) => {
  const error = new Error("Cannot find native binding.", { cause: new Error(said) });
  expect(explainLoadFailure(error)).toContain(explanation);
});

test("with no display it says what to do, and the launcher entry is added and removed", async () => {
  await using app = await startApp();
  const entry = join(app.userHome, ".local/share/applications/belay.desktop");
  const env = { BELAY_HOME: join(app.root, 'my "$50%" home') };

  expect(await app.cli(["desktop"])).toMatchObject({ code: 2, stderr: expect.stringContaining("belay serve") });

  expect((await app.cli(["desktop", "--install"], { env })).stdout).toBe(`Added ${entry}\n`);
  expect(app.read(entry)).toContain(String.raw`Exec="env" "BELAY_HOME=${app.root}/my \\"\\$50%%\\" home" "`);
  expect(app.read(entry)).toMatch(/bin\/belay.js" "desktop"$/m);
  expect(existsSync(app.read(entry).match(/^Icon=(.+)/m)[1])).toBe(true);

  expect((await app.cli(["desktop", "--uninstall"])).stdout).toBe(`Removed ${entry}\n`);
  expect(existsSync(entry)).toBe(false);
});
