import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, type Stats, writeFileSync } from "node:fs";
import { chmod, cp } from "node:fs/promises";
import { dirname, join, relative } from "node:path";
import { PhrasedError, say } from "../../../protocol/phrases/say.ts";
import { yieldToEventLoop } from "../../base/event-loop.ts";
import { isWithin, movePaths, realPath } from "../../base/paths.ts";
import { findRepository } from "../../sandbox/git.ts";
import { attempt, inspect } from "../../sandbox/inspect.ts";
import { runProcess } from "../../sandbox/processes.ts";
import { removeOwnFolders } from "../../sandbox/sandbox.ts";
import { type Layer, OpenView } from "../../sandbox/view/open-view.ts";
import { stampOf } from "../checkpoints/reader.ts";
import { findHead } from "./branch.ts";
import { Ignoring, walk } from "./walk.ts";

const PACKED = "packed";
/** In a backup, in place of the status of a file that the draft has not changed. It gets another when it is unpacked. */
const UNTOUCHED = "untouched";
const SYSTEM_TOOLS = { cwd: "/", env: { PATH: "/usr/bin:/bin:/run/current-system/sw/bin" } };

/** Where a draft's things are. */
export interface DraftPlace {
  /** The person's folder. */
  folder: string;
  /** Where the agent finds the draft: at the same path, wherever a view works. */
  shownAt: string;
  /** Belay's folder for it. */
  root: string;
  bwrap: string | undefined;
  env: NodeJS.ProcessEnv;
}

/** How a set of layers was made. It is written last. */
interface Made {
  kind: "overlay" | "copy";
  /** The person's folder and, for a linked worktree or a submodule, its repository's data. */
  folders: string[];
  /** The name of the folder that holds them. */
  name: string;
  atMs: number;
  head?: string;
  /** The file in which git notes each commit and each switch. */
  reflog?: string;
}

/**
 * The files that the agent works on: overlays where they can be mounted, and otherwise copies. They can be dropped and
 * made again, since the work in them is also on record. Call it from outside the draft. Paths are from its folder.
 */
export class Layers {
  readonly #place: DraftPlace;
  readonly #root: string;
  #made: Made | undefined;
  /** For a copy: each path's status when it was made. */
  #stamps: Map<string, string> | undefined;

  constructor(place: DraftPlace) {
    this.#place = place;
    this.#root = join(place.root, "layers");
  }

  /** Nothing if there are none, or they were made before the folder moved. */
  made(): Made | undefined {
    const made = this.#readMade();
    return made?.folders[0] === this.#place.folder ? made : undefined;
  }

  #readMade(): Made | undefined {
    return attempt<Made>(() => JSON.parse(readFileSync(join(this.#root, "made.json"), "utf8")));
  }

  #writeMade(made: Made): void {
    writeFileSync(join(this.#root, "made.part"), JSON.stringify(made), { flush: true });
    renameSync(join(this.#root, "made.part"), join(this.#root, "made.json"));
  }

  /** Makes those from before the folder moved serve at its new place. */
  followMove(): void {
    const made = this.#readMade();
    if (made && made.folders[0] !== this.#place.folder) this.#writeMade(this.#atNewPlace(made));
  }

  #atNewPlace(made: Made): Made {
    const { folder } = this.#place;
    const [old = folder, oldCommon] = made.folders;
    if (old === folder) return made;

    const common = findRepository(folder)?.commonFolder;
    const moved = movePaths(made, { from: [old], to: folder });
    return oldCommon && common ? movePaths(moved, { from: [oldCommon], to: common }) : moved;
  }

  /** Saves them in a backup's folder for this draft. Archives keep an overlay's marks on any file system. */
  async pack(root: string): Promise<void> {
    const found = this.#readMade();
    if (!found) return;

    const [made, packed] = [this.#atNewPlace(found), join(root, PACKED)];
    rmSync(packed, { recursive: true, force: true });
    mkdirSync(packed, { recursive: true, mode: 0o700 });
    const stamps = [...(made.kind === "copy" ? this.#readStamps() : [])].map(([path, stamp]) => {
      const isUntouched = stamp && this.#stampAt(made, join(this.#place.folder, path)) === stamp;
      return [path, isUntouched ? UNTOUCHED : stamp];
    });
    for (const [index, layer] of this.#layersOf(made).entries()) {
      await runTar(layer, ["--format=pax", "-cf", join(packed, `${index}.tar`), "-C", ownFolderOf(layer), "."]);
    }
    writeFileSync(join(packed, "made.json"), JSON.stringify({ made, stamps }));
  }

  /** Whether they are still as a backup brought them. */
  arePacked(): boolean {
    return existsSync(join(this.#place.root, PACKED, "made.json")) && !this.#readMade();
  }

  async unpack(): Promise<void> {
    const packed = join(this.#place.root, PACKED);
    const saved: { made: Made; stamps: [string, string | null][] } = JSON.parse(
      readFileSync(join(packed, "made.json"), "utf8"),
    );
    const made = this.#atNewPlace(saved.made);

    await this.drop();
    mkdirSync(join(this.#root, made.name), { recursive: true, mode: 0o700 });
    for (const [index, layer] of this.#layersOf(made).entries()) {
      mkdirSync(ownFolderOf(layer), { recursive: true });
      if ("work" in layer) mkdirSync(layer.work);
      await runTar(layer, ["-xpf", join(packed, `${index}.tar`), "-C", ownFolderOf(layer)]);
    }

    for (const entry of saved.stamps.filter(([, stamp]) => stamp === UNTOUCHED)) {
      await yieldToEventLoop();
      entry[1] = this.#stampAt(made, join(this.#place.folder, entry[0])) ?? null;
    }
    writeFileSync(join(this.#root, "stamps.json"), JSON.stringify(saved.stamps), { flush: true });
    this.#writeMade(made);
    this.dropPacked();
  }

  dropPacked(): void {
    rmSync(join(this.#place.root, PACKED), { recursive: true, force: true });
  }

  /** Gives a new draft of the same folder its own copy of them. */
  async copyTo(other: Layers): Promise<void> {
    const made = this.made();
    if (!made) return;

    await other.drop();
    const theirs = other.#layersOf(made);
    for (const [index, layer] of this.#layersOf(made).entries()) {
      const to = theirs[index] as Layer;
      await copyFolder(ownFolderOf(layer), ownFolderOf(to));
      if ("work" in to) mkdirSync(to.work);
    }

    // A copy of a file has another status, and must not seem changed for that.
    const isCopy = made.kind === "copy";
    const stamps = isCopy ? this.#readStamps() : new Map<string, string>();
    for (const [path, stamp] of stamps) {
      await yieldToEventLoop();
      const whole = join(this.#place.folder, path);
      if (stamp && this.#stampAt(made, whole) === stamp) stamps.set(path, other.#stampAt(made, whole) ?? stamp);
    }
    mkdirSync(join(other.#root, made.name), { recursive: true, mode: 0o700 });
    if (isCopy) writeFileSync(join(other.#root, "stamps.json"), JSON.stringify([...stamps]), { flush: true });
    other.#writeMade(made);
  }

  /** `onNew` is called before new ones are made. */
  async open(onNew: () => void): Promise<OpenView> {
    this.#stamps = undefined;
    this.#made = this.made();
    if (this.#made) return this.#mount(this.#made);

    onNew();
    await this.drop();
    const { folder, shownAt, env } = this.#place;
    const stats = inspect(folder);
    if (!stats?.isDirectory()) throw new PhrasedError(say("changes.folderGone", { folder }));

    const repository = findRepository(folder);
    const isOwn = repository?.top === folder;
    const outlying = isOwn && shownAt === folder && !isWithin(folder, repository.commonFolder);
    const plan = {
      folders: outlying ? [folder, repository.commonFolder] : [folder],
      head: repository && (await findHead(folder, env)),
      reflog: isOwn ? join(repository.gitFolder, "logs", "HEAD") : undefined,
    };
    // An overlay can change only what its maker owns.
    const mayOverlay = shownAt === folder && stats.uid === process.getuid?.() && stats.gid === process.getgid?.();
    const overlay = mayOverlay && (await this.#make({ ...plan, kind: "overlay" }).catch(() => undefined));
    return overlay || this.#make({ ...plan, kind: "copy" });
  }

  async #make(plan: Omit<Made, "name" | "atMs">): Promise<OpenView> {
    // A copying that a kill cut short may still be at work under another name.
    const made: Made = { ...plan, name: crypto.randomUUID().slice(0, 8), atMs: Date.now() };
    let view: OpenView | undefined;
    try {
      mkdirSync(join(this.#root, made.name), { recursive: true, mode: 0o700 });
      for (const layer of this.#layersOf(made)) await prepare(layer);
      if (made.kind === "copy") await this.#finishCopy(made);

      view = await this.#mount(made);
      this.#writeMade(made);
      this.#made = made;
      return view;
    } catch (error) {
      await view?.close();
      await this.drop();
      throw error;
    }
  }

  async #finishCopy(made: Made): Promise<void> {
    const { folder, shownAt } = this.#place;
    const top = this.#changesAt(made, folder);
    // At another path, such a file would still lead git to the person's own repository.
    if (shownAt !== folder && !inspect(join(top, ".git"))?.isDirectory()) rmSync(join(top, ".git"), { force: true });

    const ignoring = new Ignoring(top);
    const stamps = new Map<string, string | undefined>();
    const enters = async (path: string): Promise<boolean> => !(await ignoring.isLeftOut(path));
    await walk(top, enters, (path, stats) => stamps.set(path, stampIfThere(stats)));
    if (made.reflog) stamps.set(relative(folder, made.reflog), this.#stampAt(made, made.reflog));
    writeFileSync(join(this.#root, "stamps.json"), JSON.stringify([...stamps]), { flush: true });
  }

  async #mount(made: Made): Promise<OpenView> {
    const { folder, shownAt, bwrap } = this.#place;
    if (shownAt !== folder) return new OpenView();
    if (!bwrap) throw new PhrasedError(say("changes.needsBubblewrap"));
    if (made.kind === "overlay") this.#dropStaleIndex(made);
    return OpenView.mount(bwrap, this.#layersOf(made));
  }

  /**
   * An overlay shows the person's new commits, but even `git status` gives it an index of its own. That one would seem
   * to revert them, and a `git checkout .` would do so.
   */
  #dropStaleIndex(made: Made): void {
    if (!made.reflog) return;

    const record = join(this.#root, made.name, "reflog-stamp");
    const stamp = stampIfThere(inspect(made.reflog)) ?? "";
    if (attempt(() => readFileSync(record, "utf8")) === stamp) return;

    // The agent's commands make the folders above it, so one of those may be a link.
    const index = this.#changesAt(made, join(made.reflog, "../../index"));
    const isPlain =
      index !== "" && realPath(dirname(index)) === join(realPath(this.#root), relative(this.#root, dirname(index)));
    if (isPlain && inspect(index)?.isFile() && !this.#stampAt(made, made.reflog)) rmSync(index);
    writeFileSync(record, stamp);
  }

  #layersOf({ kind, folders, name }: Made): Layer[] {
    const { folder, shownAt } = this.#place;
    return folders.map((path, index) => {
      const own = (part: string): string => join(this.#root, name, `${part}-${index}`);
      if (kind === "overlay") return { path, upper: own("upper"), work: own("work") };
      return { path, copy: shownAt === folder ? own("copy") : shownAt };
    });
  }

  /** Where the draft's own version of one of the person's paths is kept. */
  #changesAt(made: Made, path: string): string {
    const layer = this.#layersOf(made).find((one) => isWithin(one.path, path));
    return layer ? join(ownFolderOf(layer), relative(layer.path, path)) : "";
  }

  #stampAt(made: Made, path: string): string | undefined {
    return stampIfThere(inspect(this.#changesAt(made, path)));
  }

  #stampsAtFirst(): Map<string, string> {
    if (this.#made?.kind !== "copy") return new Map();
    this.#stamps ??= this.#readStamps();
    return this.#stamps;
  }

  #readStamps(): Map<string, string> {
    return new Map(JSON.parse(readFileSync(join(this.#root, "stamps.json"), "utf8")));
  }

  get isOverlay(): boolean {
    return this.#made?.kind === "overlay";
  }

  get madeAtMs(): number {
    return this.#made?.atMs ?? 0;
  }

  /** Whether the draft has written or removed it. What lay in a folder that was removed may not count. */
  isTouched(path: string): boolean {
    const stamp = this.#made && this.#stampAt(this.#made, join(this.#place.folder, path));
    return stamp !== (this.#stampsAtFirst().get(path) ?? undefined);
  }

  /** Whether the agent has committed, or switched to another branch. */
  hasUsedGit(): boolean {
    const reflog = this.#made?.reflog;
    return reflog !== undefined && this.isTouched(relative(this.#place.folder, reflog));
  }

  /** All such paths, but for those in folders that it is not to enter. An overlay lists nothing else. */
  async listTouched(enters: (path: string) => Promise<boolean>): Promise<string[]> {
    if (!this.#made) return [];

    const stamps = this.#stampsAtFirst();
    const found = new Map<string, boolean>();
    await walk(this.#changesAt(this.#made, this.#place.folder), enters, (path, stats) => {
      found.set(path, !stats || stampOf(stats) !== stamps.get(path));
    });
    // What lay deeper follows from its folder.
    const gone = [...stamps.keys()].filter(
      (path) => !found.has(path) && (found.has(dirname(path)) || dirname(path) === "."),
    );
    return [
      ...[...found].flatMap(([path, isTouched]) => (isTouched ? path : [])),
      ...gone.filter((path) => this.isTouched(path)),
    ];
  }

  async drop(): Promise<void> {
    const { folder, shownAt } = this.#place;
    this.#made = undefined;
    this.#stamps = undefined;
    rmSync(join(this.#root, "made.json"), { force: true });
    await removeOwnFolders({ root: this.#root });
    if (shownAt !== folder) await removeOwnFolders({ root: shownAt });
  }
}

function ownFolderOf(layer: Layer): string {
  return "copy" in layer ? layer.copy : layer.upper;
}

function stampIfThere(stats: Stats | undefined): string | undefined {
  return stats && stampOf(stats);
}

async function prepare(layer: Layer): Promise<void> {
  if ("copy" in layer) return copyFolder(layer.path, layer.copy);

  mkdirSync(layer.work);
  mkdirSync(layer.upper);
  await chmod(layer.upper, inspect(layer.path)?.mode ?? 0o755);
}

async function runTar(layer: Layer, words: string[]): Promise<void> {
  const program = process.platform === "win32" ? join(process.env.SystemRoot ?? "", "System32", "tar.exe") : "tar";
  const { code, failure } = await runProcess(program, "upper" in layer ? ["--xattrs", ...words] : words, SYSTEM_TOOLS);
  if (code !== 0) throw new Error(failure.split("\n")[0]);
}

/** With clones where the file system has them, which take no time and no room. */
async function copyFolder(from: string, to: string): Promise<void> {
  mkdirSync(dirname(to), { recursive: true, mode: 0o700 });
  if (process.platform === "win32")
    return cp(from, to, { recursive: true, verbatimSymlinks: true, preserveTimestamps: true });

  let failure = "";
  for (const flags of [process.platform === "darwin" ? ["-a", "-c"] : ["-a", "--reflink=auto"], ["-a"]]) {
    const result = await runProcess("cp", [...flags, from, to], SYSTEM_TOOLS);
    if (result.code === 0) return;
    failure = result.failure;
    await removeOwnFolders({ root: to });
  }
  throw new Error(failure.split("\n")[0]);
}
