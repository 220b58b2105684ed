import { spawnSync } from "node:child_process";
import { chmodSync, mkdirSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { openSettings } from "../../src/host/base/config/settings.ts";
import { openHome } from "../../src/host/base/home.ts";
import { openLog } from "../../src/host/base/log/log.ts";
import { inView } from "../../src/host/base/view.ts";
import { Checkpoints } from "../../src/host/broker/checkpoints/checkpoints.ts";
import { applyDraft, undoApply } from "../../src/host/broker/drafts/apply.ts";
import { Draft } from "../../src/host/broker/drafts/draft.ts";
import { describeItems, findProtected, reviewDraft } from "../../src/host/broker/drafts/review.ts";
import { drawBoundary } from "../../src/host/sandbox/boundary/boundary.ts";
import { runProcess } from "../../src/host/sandbox/processes.ts";
import { findOnPath } from "../../src/host/sandbox/programs.ts";
import { cleanEnvironment, makeFolders, writeFiles } from "../../src/testkit/folders.ts";
import { GIT, shell, treeOf } from "../checkpoints/place.ts";

const BWRAP = process.env.BELAY_BWRAP ?? findOnPath("bwrap", process.env);

/** How a draft is made: as an overlay, as a copy at the folder's path, or as a copy at a path of its own. */
export const KINDS = ["overlay", "copy", "elsewhere"] as const;

/** A bubblewrap that knows no overlays, as those before 0.11 do. */
export function withoutOverlays(root: string): string {
  const path = join(root, "bin", "bwrap");
  const refuse = `case " $* " in *" --overlay "*) echo "bwrap: Unknown option --overlay-src" >&2; exit 1;; esac`;
  writeFiles("/", { [path]: `#!/bin/sh\n${refuse}\nexec '${BWRAP}' "$@"\n` });
  chmodSync(path, 0o755);
  return path;
}

/** Whether this machine allows them, asked without the engine. */
export function hasOverlays(root: string): boolean {
  const [lower, upper, work] = ["lower", "upper", "work"].map((name) => mkdtempSync(join(root, name)));
  const overlay = ["--overlay-src", lower, "--overlay", upper, work, lower];
  const { status } = spawnSync(BWRAP, ["--unshare-user", "--dev-bind", "/", "/", ...overlay, "true"]);
  if (status === 0) chmodSync(join(work, "work"), 0o700);
  return status === 0;
}

export const numbered = (count: number) => Array.from({ length: count }, (_, line) => `line ${line + 1}\n`).join("");

export const TEXT = numbered(30);
export const REPOSITORY = `git init -q -b main; git add -A; ${GIT} commit -qm first`;
export const change = (line: number, who: string, file = "a.txt") =>
  `sed -i 's/^line ${line}$/${who} ${line}/' ${file}`;
export const changed = (...edits: [number, string][]) =>
  edits.reduce((text, [line, who]) => text.replace(`line ${line}\n`, `${who} ${line}\n`), TEXT);

/** The engine over temporary folders. `prepare` runs in the person's folder first. */
export function openDraft(kind: (typeof KINDS)[number], files = {}, prepare = ":", limits = {}) {
  const folders = makeFolders();
  const { workspace: folder } = folders;
  const env = cleanEnvironment(folders);
  writeFiles(folder, files);
  writeFiles(folders.home, { "config.json": JSON.stringify({ checkpoints: limits }) });
  shell(folder, env, prepare);

  const home = openHome(env);
  const shownAt = kind === "elsewhere" ? join(home.root, "conversations", "mine", "workspace") : folder;
  const bwrap = { overlay: BWRAP, copy: withoutOverlays(folders.root), elsewhere: undefined }[kind];
  const engine = new Checkpoints(home, openSettings(home), openLog(home));
  const root = join(home.drafts, "mine");
  mkdirSync(root, { recursive: true });
  const draft = new Draft({
    place: { folder, shownAt, root, bwrap, env },
    locks: home.locks,
    limits: () => engine.limits(),
    runsElsewhere: () => false,
    outside: (work) => inView(undefined, work),
  });
  engine.ofDraft = () => draft.recorder;

  const boundary = drawBoundary(home, { id: "mine", extra: { workspace: shownAt } });
  const guard = () =>
    findProtected(
      drawBoundary(home, { id: "mine", extra: { workspace: folder } }),
      draft.recorder.records.all("touched"),
    );
  const destination = () => ({ recorder: draft.recorder, folder, locks: home.locks });
  let seq = 0;

  async function inDraft(command: string) {
    const { code, output, failure } = await runProcess("/bin/sh", ["-ec", command], { cwd: shownAt, env });
    if (code !== 0) throw new Error(failure);
    return output;
  }

  const place = {
    ...folders,
    draft,
    engine,
    boundary,
    /** As the person. */
    sh: (command: string) => inView(undefined, () => shell(folder, env, command)),
    tree: () => inView(undefined, () => treeOf(folder)),
    read: (path: string) => inView(undefined, () => readFileSync(join(folder, path), "latin1")),
    look: (command: string) => draft.inside(() => inDraft(command)),
    newSet: () => ({ conversationId: "mine", id: crypto.randomUUID(), seq: ++seq, boundary }),

    /** A text is a command of the agent's. A function runs between them, and may make calls of its own. */
    turn: (...steps) =>
      draft.inside(async () => {
        const run = place.newSet();
        async function call(command: string, meanwhile = () => {}) {
          const after = await engine.beforeCall(run, "anywhere", undefined, command);
          await inDraft(command);
          meanwhile();
          await after();
        }
        for (const step of steps) await (typeof step === "string" ? call(step) : step(call));
        return { ...run, changes: await engine.endRun(run) };
      }),
    review: () =>
      draft.outside(async () => {
        const review = await reviewDraft(draft.recorder, folder);
        return { ...review, files: await describeItems(draft.recorder.copies, review.listed, guard()) };
      }),
    listed: async () =>
      (await place.review()).files.map(({ kind, path, renamedFrom, merge }) =>
        [renamedFrom ? `${renamedFrom} to` : kind, path, merge].join(" "),
      ),
    apply: (terms = {}) => draft.outside(() => applyDraft(destination(), { turn: 1, isGuarded: guard(), ...terms })),
    undo: () => draft.outside(() => undoApply(destination())),
    async [Symbol.asyncDispose]() {
      await engine.close();
      await draft.drop({ withWork: true });
      await draft.close();
      rmSync(folders.root, { recursive: true });
    },
  };
  return place;
}
