import { closeSync, openSync, readlinkSync, realpathSync } from "node:fs";

/** An open file or folder, which stays the same one whatever a running command does to its path. */
export interface Handle extends Disposable {
  fd: number;
  /** Leads to it. Only on Linux does this hold after the real path has been swapped. */
  path: string;
}

/** Throws if a link lies anywhere on the way. */
export function openReal(path: string, flags: number): Handle {
  const fd = openSync(path, flags);
  const close = (): void => closeSync(fd);
  try {
    const isLinux = process.platform === "linux";
    const held = isLinux ? `/proc/self/fd/${fd}` : path;
    if ((isLinux ? readlinkSync(held) : realpathSync.native(path)) !== path) {
      throw new Error(`${path} has been moved, or replaced by a link.`);
    }
    return { fd, path: held, [Symbol.dispose]: close };
  } catch (error) {
    close();
    throw error;
  }
}
