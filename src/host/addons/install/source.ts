import { statSync } from "node:fs";
import { basename, resolve } from "node:path";
import { type BelayError, notFound, usageError } from "../../../protocol/failure.ts";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { say } from "../../../protocol/phrases/say.ts";
import { absolutePath } from "../../base/paths.ts";
import { attempt } from "../../sandbox/inspect.ts";

/** Where a skill or a package comes from. `name` serves for one that states none. */
export type Source = { name: string } & (
  | { kind: "path"; path: string }
  | { kind: "upload"; stream: ReadableStream<Uint8Array> }
  | { kind: "download"; url: string }
  | { kind: "npm"; spec: string }
  | { kind: "git"; url: string; places: GitPlace[] }
);

/** A branch, tag or commit, and a path in it. A page's address can be read in several ways, since a branch may hold slashes. */
interface GitPlace {
  ref: string;
  path: string;
}

const ARCHIVE = /\.(zip|skill|tgz|tar|tar\.gz)$/i;
/** Not the other things that npm would take, such as a folder, whose scripts it runs. */
const REGISTRY_SPEC = /^(?:@\w[\w.-]*\/)?(\w[\w.-]*)(?:@[\w^~<>=*][\w .^~<>=*|+-]*)?$/;
const URL_START = /^(https?|ssh|git|file):\/\//i;
const SCP_START = /^\w[\w.-]*@\w[\w.-]*:(?!\/\/)/;
const HOST_START = /^\w[\w-]*(\.[\w-]+)*\.[a-z]{2,}(:\d+)?\/[^/]+\/./i;
const WEB_PAGE = /^(https?:\/\/[^/]+\/[^/]+\/.+?)(?:\/-)?\/(?:tree|blob|src\/(?:branch|tag|commit))\/([^?#]+)/i;
const MAX_REF_PARTS = 3;

export function badSource(message: Text, hint?: Text): BelayError {
  return usageError("BAD_SOURCE", message, hint);
}

export function plainName(file: string): string {
  return basename(file)
    .replace(ARCHIVE, "")
    .replace(/\.git$/, "");
}

interface Reading {
  /** Where a relative path starts. */
  cwd: string;
  userHome: string;
  /** Whether it may be the name of a package. */
  npm: boolean;
}

export function parseSource(typed: string, { cwd, userHome, npm }: Reading): Source {
  // A file manager copies a path in quotes.
  const text = typed.trim().replace(/^(["'])(.*)\1$/, "$2");
  if (!text) throw badSource(say("install.nothingNamed"));
  if (text.startsWith("npm:")) {
    if (npm) return parsePackage(text.slice(4));
    throw badSource(say("install.isPackage", { text }), say("install.addAsExtension"));
  }

  const address = text.replace(/^git(\+|:(?!\/\/))/, "").replace(/^(github|gitlab):/, "$1.com/");
  if (URL_START.test(address) || SCP_START.test(address)) return parseAddress(address);

  const path = resolve(absolutePath(text, cwd, userHome));
  const isPackage = npm && REGISTRY_SPEC.test(text) && !ARCHIVE.test(text);
  const stats = attempt(() => statSync(path));
  if (stats?.isDirectory() && isPackage) {
    throw badSource(say("install.ambiguous", { text }), say("install.disambiguate", { text }));
  }
  if (stats) return { kind: "path", path, name: plainName(path) };
  if (HOST_START.test(address)) return parseAddress(`https://${address}`);
  if (isPackage) return parsePackage(text);
  throw notFound(say("install.noPath", { path }), say("install.sources"));
}

function parsePackage(spec: string): Source {
  const [, name] = REGISTRY_SPEC.exec(spec) ?? [];
  if (!name || ARCHIVE.test(spec)) throw badSource(say("install.badName", { spec }));
  return { kind: "npm", spec, name };
}

function parseAddress(address: string): Source {
  const [, repository, inside] = WEB_PAGE.exec(address) ?? [];
  if (repository && inside) {
    const parts = (attempt(() => decodeURIComponent(inside)) ?? inside).split("/").filter(Boolean);
    const places = parts.slice(0, MAX_REF_PARTS).map((_part, index) => {
      return { ref: parts.slice(0, index + 1).join("/"), path: parts.slice(index + 1).join("/") };
    });
    return { kind: "git", url: repository, places, name: plainName(repository) };
  }

  const file = /^https?:/i.test(address) ? URL.parse(address)?.pathname : undefined;
  if (file && ARCHIVE.test(file)) return { kind: "download", url: address, name: plainName(file) };

  const [, url = address, ref = "HEAD"] = /^((?:\w+:\/\/[^/]*\/|[^:]*:(?!\/\/))[^@#]+)[@#](.+)$/.exec(address) ?? [];
  return { kind: "git", url, places: [{ ref, path: "" }], name: plainName(url.replace(/^.*:/, "")) };
}
