import { AsyncLocalStorage } from "node:async_hooks";

/**
 * A draft's folders, shown at the usual paths of the person's own. Within a view, the host's file calls and the
 * processes that it starts reach the draft, so nothing above them needs to know of it.
 */
export interface View {
  /** Differs each time that a draft is opened. */
  readonly id: string;
  /** The real paths at which it shows something else. */
  readonly folders: string[];
  /** Put before such a path, it leads into the draft. Once the view is closed it leads nowhere. */
  readonly root: string;
  /** A program that is run behind these words sees the view. Throws if it is closed, or could not be opened. */
  enter(): string[];
  /** Whether a descriptor, whose path lies in its folders, is the draft's file and not the person's. */
  holds(descriptor: string): boolean;
  /** It stays open while the process lives. */
  track(child: { exited: Promise<unknown>; kill(): void }): void;
}

/** Made for the first draft, as it costs every promise a little from then on. */
let storage: AsyncLocalStorage<View | undefined> | undefined;

export function currentView(): View | undefined {
  return storage?.getStore();
}

/** All that `work` sets going stays in that view, or in none. */
export function inView<Result>(view: View | undefined, work: () => Result): Result {
  if (view) storage ??= new AsyncLocalStorage();
  return storage ? storage.run(view, work) : work();
}

/** For a server's listener: a connection that it accepts is in no view by itself. */
export function keepView<Args extends unknown[]>(listener: (...args: Args) => void): (...args: Args) => void {
  const view = currentView();
  return (...args) => inView(view, () => listener(...args));
}

/** For remembering something about a path, or a name, that a draft has a different one of. */
export function keyInView(key: string): string {
  const view = currentView();
  return view ? `${view.id} ${key}` : key;
}
