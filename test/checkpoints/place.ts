import { execFileSync } from "node:child_process";
import { lstatSync, readdirSync, readFileSync, readlinkSync, rmSync } from "node:fs";
import { join } from "node:path";
import { openSettings } from "../../src/host/base/config/settings.ts";
import { openHome } from "../../src/host/base/home.ts";
import { openLog } from "../../src/host/base/log/log.ts";
import { Checkpoints } from "../../src/host/broker/checkpoints/checkpoints.ts";
import { drawBoundary } from "../../src/host/sandbox/boundary/boundary.ts";
import { cleanEnvironment, makeFolders, writeFiles } from "../../src/testkit/folders.ts";

export const GIT = "git -c user.name=Test -c user.email=test@example.com";

export const shell = (cwd, env, command) =>
  execFileSync("sh", ["-ec", command], { cwd, env, stdio: "pipe" }).toString();

/** Everything under a folder, read without the engine. */
export function treeOf(folder, prefix = "", tree = {}) {
  for (const name of readdirSync(folder)) {
    const path = join(folder, name);
    const stats = lstatSync(path);
    const content = stats.isFile() ? readFileSync(path, "latin1") : stats.isSymbolicLink() ? readlinkSync(path) : "";
    tree[prefix + name] = `${stats.mode.toString(8)} ${content}`;
    if (stats.isDirectory()) treeOf(path, `${prefix + name}/`, tree);
  }
  return tree;
}

/** The engine over temporary folders. */
export function openPlace(files = {}, limits = {}, maxEntries = undefined) {
  const folders = makeFolders();
  const { workspace } = folders;
  const env = cleanEnvironment(folders);
  writeFiles(workspace, files);
  writeFiles(folders.home, { "config.json": JSON.stringify({ checkpoints: limits }) });

  const home = openHome(env);
  const open = () => new Checkpoints(home, openSettings(home), openLog(home), maxEntries);
  const boundary = drawBoundary(home, { id: "mine", extra: { workspace } });
  let seq = 0;

  const place = {
    ...folders,
    boundary,
    engine: open(),
    sh: (command) => shell(workspace, env, command),
    tree: () => treeOf(workspace),
    read: (path) => readFileSync(join(workspace, path), "utf8"),
    newSet: (conversationId = "mine") => ({ conversationId, id: crypto.randomUUID(), seq: ++seq, boundary }),

    async call(run, work, paths = "anywhere", command = typeof work === "string" ? work : undefined) {
      const after = await place.engine.beforeCall(run, paths, undefined, command);
      if (typeof work === "string") place.sh(work);
      else await work();
      await after();
    },
    async turn(...calls) {
      const run = place.newSet();
      for (const work of calls) await place.call(run, work);
      return { ...run, changes: await place.engine.endRun(run) };
    },
    plan: ({ seq }) => place.engine.plan("mine", boundary, { fromSeq: seq }),
    async reverse(reversal, overwrite = [], keep = []) {
      const set = place.newSet();
      const { fingerprint } = await place.engine.plan("mine", boundary, reversal);
      return {
        id: set.id,
        ...(await place.engine.rewind(set, reversal, { fingerprint, overwrite, keep, onStart() {} })),
      };
    },
    rewind: ({ seq }, overwrite, keep) => place.reverse({ fromSeq: seq }, overwrite, keep),
    undo: ({ id }) => place.reverse({ rewindId: id }),
    async restart() {
      await place.engine.close();
      place.engine = open();
    },
    async [Symbol.asyncDispose]() {
      await place.engine.close();
      rmSync(folders.root, { recursive: true });
    },
  };
  return place;
}
