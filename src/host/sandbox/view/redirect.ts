import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { dirname, isAbsolute, join, resolve } from "node:path";
import { isWithin } from "../../base/paths.ts";
import { currentView, type View } from "../../base/view.ts";

type Call = (...args: unknown[]) => unknown;
type Redirect = (view: View, args: unknown[], call: Call) => unknown;

const MAX_LINKS = 40;
const DESCRIPTOR = /^\/proc\/(?:self|\d+)\/fd\/(\d+)$/;

const TAKE_ONE_PATH = [
  ...["access", "appendFile", "chmod", "chown", "createReadStream", "createWriteStream", "exists", "lchown", "lstat"],
  ...["lutimes", "mkdir", "mkdtemp", "open", "opendir", "readdir", "readFile", "rm", "rmdir", "stat", "statfs"],
  ...["truncate", "unlink", "utimes", "watch", "writeFile"],
];
const TAKE_TWO_PATHS = ["copyFile", "cp", "link", "rename"];

let isRedirected = false;

/**
 * Makes Node's file functions heed the current view. It is done here, once, rather than by each caller, since one that
 * forgot would write to the person's own files. Outside a view they are unchanged.
 */
export function redirectFileCalls(): void {
  if (isRedirected) return;
  isRedirected = true;

  for (const name of TAKE_ONE_PATH) wrapAll(name, withPathsAt(0));
  for (const name of TAKE_TWO_PATHS) wrapAll(name, withPathsAt(0, 1));
  wrapAll("symlink", withPathsAt(1));
  wrapAll("readlink", withPathsAt(0));
  wrap(fs, "readlinkSync", tellDescriptorsApart);

  const findReal: Redirect = (_, args, call) => (typeof args[0] === "string" ? followLinks(args[0]) : call(...args));
  wrap(fs.realpathSync, "native", findReal);
  wrap(fs, "realpathSync", findReal);
  wrap(fs.promises, "realpath", async (...args) => findReal(...args));
  syncBuiltinESMExports();
}

function wrapAll(name: string, redirect: Redirect): void {
  wrap(fs, name, redirect);
  wrap(fs, `${name}Sync`, redirect);
  wrap(fs.promises, name, redirect);
}

function wrap(holder: object, name: string, redirect: Redirect): void {
  const original: Call | undefined = Reflect.get(holder, name);
  if (!original) return;

  function apply(call: Call, _: unknown, args: unknown[]): unknown {
    const view = currentView();
    return view?.folders.length ? redirect(view, args, call) : call(...args);
  }
  Reflect.set(holder, name, new Proxy(original, { apply }));
}

function isShown({ folders }: View, path: string): boolean {
  return folders.some((folder) => isWithin(folder, path));
}

function withPathsAt(...places: number[]): Redirect {
  return (view, args, call) => {
    const { root } = view;
    const given = args.map((arg, place) => {
      if (!places.includes(place)) return arg;
      if (typeof arg === "string") return isShown(view, arg) ? root + arg : arg;
      return Buffer.isBuffer(arg) && isShown(view, arg.toString()) ? Buffer.concat([Buffer.from(root), arg]) : arg;
    });
    if (given.every((arg, place) => arg === args[place])) return call(...args);

    const usual = (text: string): string => text.replaceAll(`${root}/`, "/");
    function withUsualPaths(result: unknown): unknown {
      if (typeof result === "string" && result.startsWith(`${root}/`)) return result.slice(root.length);
      for (const item of Array.isArray(result) ? result : [])
        if (item.parentPath) item.parentPath = usual(item.parentPath);
      return result;
    }
    function rethrow(error: unknown): never {
      if (error instanceof Error) error.message = usual(error.message);
      throw error;
    }

    try {
      const result = call(...given);
      return result instanceof Promise ? result.then(withUsualPaths, rethrow) : withUsualPaths(result);
    } catch (error) {
      return rethrow(error);
    }
  };
}

/**
 * The host checks what it has opened by the descriptor's path. An absolute link in the draft leads the kernel to the
 * person's own file, which has the very same path.
 */
const tellDescriptorsApart: Redirect = (view, args, call) => {
  const target = call(...args);
  const descriptor = DESCRIPTOR.exec(String(args[0]))?.[1];
  const isOutside = descriptor && isShown(view, String(target)) && !view.holds(descriptor);
  return isOutside ? `(outside the draft) ${target}` : target;
};

/** As `realpath` does, which would leave the view at its first step. */
function followLinks(path: string): string {
  const names = (isAbsolute(path) ? path : resolve(path)).split("/");
  let real = "/";
  let linksLeft = MAX_LINKS;

  for (let name = names.shift(); name !== undefined; name = names.shift()) {
    // The slash makes it fail where a file stands for a folder.
    if (["", ".", ".."].includes(name)) fs.lstatSync(`${real}/`);
    const next = name === ".." ? dirname(real) : join(real, name);
    if (!fs.lstatSync(next).isSymbolicLink()) {
      real = next;
      continue;
    }

    if (linksLeft-- === 0) throw Object.assign(new Error(`ELOOP: too many links, '${path}'`), { code: "ELOOP" });
    const target = fs.readlinkSync(next);
    if (isAbsolute(target)) real = "/";
    names.unshift(...target.split("/"));
  }
  return real;
}
