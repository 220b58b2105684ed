import { once } from "node:events";
import { closeSync, constants, openSync, readFileSync } from "node:fs";
import { BelayError, type Failure } from "../../../protocol/failure.ts";
import { say, worded } from "../../../protocol/phrases/say.ts";
import { inView, type View } from "../../base/view.ts";
import { probe, startProcess } from "../processes.ts";
import { findNsenter } from "../programs.ts";
import { redirectFileCalls } from "./redirect.ts";

/** No path can go on from here. */
const NOWHERE = "/dev/null";
const CLOSED: Failure = worded({ layer: "sandbox", code: "DRAFT_UNAVAILABLE", message: say("changes.draftClosed") });

/** What is shown at `path`: the folder there under an overlay that takes all changes, or a copy of it. */
export type Layer = { path: string } & ({ upper: string; work: string } | { copy: string });

type Tracked = Parameters<View["track"]>[0];

/** A mount namespace. The host holds it by descriptors, so it needs no process to last. */
export class OpenView implements View {
  readonly id: string = crypto.randomUUID();
  readonly folders: string[];
  root: string = NOWHERE;
  /** Called when its last process has ended. */
  onIdle: () => void = () => {};
  readonly #children = new Set<Tracked>();
  #descriptors: number[] = [];
  #mounts: (string | undefined)[] = [];
  #enter: string[] = [];
  #failure: Failure | undefined;

  /** With a failure, it shows nothing at those folders and starts no process. With neither, it changes nothing. */
  constructor(folders: string[] = [], failure?: Failure) {
    if (folders.length > 0) redirectFileCalls();
    this.folders = folders;
    this.#failure = failure;
  }

  /** Within another view, the layers lie over what that one shows. Throws with bubblewrap's complaint. */
  static async mount(bwrap: string, layers: Layer[]): Promise<OpenView> {
    const nsenter = findNsenter();
    const mounts = layers.flatMap((layer) =>
      "copy" in layer
        ? ["--bind", layer.copy, layer.path]
        : ["--overlay-src", layer.path, "--overlay", layer.upper, layer.work, layer.path],
    );
    const options = ["--unshare-user", "--die-with-parent", "--dev-bind", "/", "/", ...mounts];
    const holder = startProcess(bwrap, [...options, "/bin/sh", "-c", "echo $$; read _"], { cwd: "/", env: {} });

    const view = new OpenView(layers.map(({ path }) => path));
    try {
      const said = await Promise.race([once(holder.stdout, "data"), holder.ended.then(() => undefined)]);
      if (!said) throw new Error(holder.stderrTail().trim() || "bubblewrap has ended.");
      view.#hold(Number(String(said[0])), nsenter);
      return view;
    } catch (error) {
      await view.close();
      throw error;
    } finally {
      holder.stdin.end();
      await holder.ended;
    }
  }

  /** Whether a view can be made here, and a sandbox inside it. */
  static async works(bwrap: string): Promise<boolean> {
    const view = await OpenView.mount(bwrap, []).catch(() => undefined);
    if (!view) return false;

    const trial = ["--unshare-user", "--ro-bind", "/", "/", "/bin/sh", "-c", ":"];
    const { code } = await inView(view, () => probe(bwrap, trial));
    await view.close();
    return code === 0;
  }

  #hold(pid: number, nsenter: string): void {
    for (const name of ["ns/user", "ns/mnt", "root"]) this.#descriptors.push(openSync(`/proc/${pid}/${name}`, "r"));
    const [user, mount, root] = this.#descriptors;
    const held = `/proc/${process.pid}/fd`;
    this.#enter = [nsenter, `--user=${held}/${user}`, `--mount=${held}/${mount}`, "--preserve-credentials"];
    this.root = `/proc/self/fd/${root}`;

    this.#mounts = this.folders.map((folder) => {
      const descriptor = openSync(this.root + folder, constants.O_RDONLY | constants.O_DIRECTORY);
      const mount = mountOf(String(descriptor));
      closeSync(descriptor);
      return mount;
    });
  }

  get isBusy(): boolean {
    return this.#children.size > 0;
  }

  enter(): string[] {
    if (this.#failure) throw new BelayError(this.#failure);
    return this.#enter;
  }

  holds(descriptor: string): boolean {
    return this.#mounts.includes(mountOf(descriptor));
  }

  track(child: Tracked): void {
    this.#children.add(child);
    void child.exited.then(() => {
      this.#children.delete(child);
      if (!this.isBusy) this.onIdle();
    });
  }

  /** Ends the processes that are still in it. */
  async close(): Promise<void> {
    this.#failure ??= CLOSED;
    this.root = NOWHERE;
    for (const descriptor of this.#descriptors.splice(0)) closeSync(descriptor);

    const children = [...this.#children];
    for (const child of children) child.kill();
    await Promise.all(children.map(({ exited }) => exited));
  }
}

function mountOf(descriptor: string): string | undefined {
  return /^mnt_id:\s*(\d+)/m.exec(readFileSync(`/proc/self/fdinfo/${descriptor}`, "latin1"))?.[1];
}
