import { createReadStream, existsSync, readdirSync, statSync } from "node:fs";
import { mkdir, rm } from "node:fs/promises";
import { basename, join, resolve } from "node:path";
import { BelayError, notFound } from "../../../protocol/failure.ts";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { PhrasedError, say } from "../../../protocol/phrases/say.ts";
import type { ConversationFolders } from "../../base/home.ts";
import { isWithin, realPath } from "../../base/paths.ts";
import { openNetwork, rootCause } from "../../models/network.ts";
import { inspect } from "../../sandbox/inspect.ts";
import { runProcess } from "../../sandbox/processes.ts";
import { findOnPath } from "../../sandbox/programs.ts";
import { Allowance } from "./allowance.ts";
import { badSource, plainName, type Source } from "./source.ts";
import { unpack } from "./unpack.ts";

const MAX_REDIRECTS = 5;
const SHOWN_LINES = 6;
/** Set while one of git's hooks runs, and they would send the checkout into that repository. */
const OTHER_REPOSITORY = /^GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY)$/;

/** One addition, from its start to its end. */
export interface Staging {
  /** They are removed afterwards. */
  own: ConversationFolders;
  /** One of them, real and empty, on the disk of Belay's home. */
  folder: string;
  env: NodeJS.ProcessEnv;
  userAgent: string;
  signal: AbortSignal;
}

/** A source on this machine. Paths are real. */
export interface Fetched {
  /** The folder or the single file that was meant. */
  path: string;
  /** How far its links may lead. */
  root: string;
  name: string;
}

/** Runs none of the source's code, and so may use the person's own logins for git and npm. */
export async function fetchSource(source: Source, staging: Staging): Promise<Fetched> {
  const { name } = source;
  switch (source.kind) {
    case "path":
      return fromPath(realPath(source.path), name, staging);
    case "upload":
      return fromArchive(source.stream, name, staging);
    case "download":
      return download(source.url, name, staging);
    case "git":
      return clone(source, staging);
    case "npm": {
      await run("npm", ["pack", "--ignore-scripts", "--loglevel=error", "--prefix=.", "--", source.spec], staging);
      const tarball = readdirSync(staging.folder).find((file) => file.endsWith(".tgz"));
      if (!tarball) throw failed(say("install.noPackage", { spec: source.spec }));
      return fromArchive(createReadStream(join(staging.folder, tarball)), name, staging);
    }
  }
}

async function fromPath(path: string, name: string, staging: Staging): Promise<Fetched> {
  const stats = statSync(path);
  if (!stats.isDirectory() && !stats.isFile()) throw badSource(say("install.notFileOrFolder", { path }));
  if (stats.isDirectory() || /\.([jt]s|md)$/i.test(path)) return { path, root: path, name };

  new Allowance(name).take(stats.size);
  return fromArchive(createReadStream(path), name, staging);
}

async function fromArchive(stream: AsyncIterable<Uint8Array>, name: string, { folder }: Staging): Promise<Fetched> {
  const allowance = new Allowance(name);
  const chunks: Uint8Array[] = [];
  for await (const chunk of stream) {
    allowance.take(chunk.length, 0);
    chunks.push(chunk);
  }

  const root = join(folder, "unpacked");
  await mkdir(root);
  await unpack(Buffer.concat(chunks), name, root);

  // Most archives hold one folder.
  const [only, ...more] = readdirSync(root);
  const isWrapped = only && more.length === 0 && inspect(join(root, only))?.isDirectory();
  return { path: isWrapped ? join(root, only) : root, root, name };
}

async function download(url: string, name: string, staging: Staging): Promise<Fetched> {
  const network = openNetwork(staging.env, staging.userAgent);
  let address = new URL(url);
  try {
    for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
      const { ok, status, headers, body } = await network.fetch(address, { signal: staging.signal });
      if (ok && body) return await fromArchive(body, name, staging);

      await body?.cancel();
      const location = headers.get("location");
      if (!location) throw new PhrasedError(say("install.answered", { status }));
      if (address.protocol === "https:" && /^http:/i.test(location)) throw new PhrasedError(say("install.plainHttp"));
      address = new URL(location, address);
    }
    throw new PhrasedError(say("install.redirects"));
  } catch (error) {
    if (error instanceof BelayError) throw error;
    throw failed(say("install.notDownloaded", { name, host: address.host, error: rootCause(error) }));
  } finally {
    await network.close();
  }
}

async function clone({ url, places, name }: Source & { kind: "git" }, staging: Staging): Promise<Fetched> {
  const root = join(staging.folder, "clone");
  const own = Object.entries(staging.env).filter(([variable]) => !OTHER_REPOSITORY.test(variable));
  const env = { ...Object.fromEntries(own), GIT_TERMINAL_PROMPT: "0", LC_ALL: "C" };
  // The person's hooks could run what the checkout brings, and line ends that git changed would break scripts.
  const settings = ["-c", `core.hooksPath=${join(staging.folder, "no-hooks")}`, "-c", "core.autocrlf=false"];
  const git = (...args: string[]): Promise<void> => run("git", ["-C", root, ...settings, ...args], { ...staging, env });

  await mkdir(root);
  await git("init", "--quiet", "--template=");
  let failure: unknown;

  for (const { ref, path: inside } of places) {
    try {
      await git("fetch", "--quiet", "--depth=1", "--no-tags", "--", url, ref);
    } catch (error) {
      failure ??= error;
      if (String(error).includes("remote ref")) continue;
      break;
    }

    await git("checkout", "--quiet", "FETCH_HEAD");
    await rm(join(root, ".git"), { recursive: true });
    const path = realPath(resolve(root, inside));
    if (!isWithin(root, path) || !existsSync(path))
      throw notFound(say("install.notInRepository", { path: inside, ref }));

    const fetched = await fromPath(path, inside ? plainName(basename(path)) : name, staging);
    return fetched.path === path ? { ...fetched, root } : fetched;
  }
  throw failure;
}

async function run(program: "git" | "npm", args: string[], { folder, env, signal }: Staging): Promise<void> {
  const found = findOnPath(program, env);
  if (!found) throw failed(say("install.needsProgram", { program }));

  const { code, failure } = await runProcess(found, args, { cwd: folder, env, signal });
  signal.throwIfAborted();
  if (code !== 0) throw failed(say("install.notFetched", { program, failure: gistOf(failure) }));
}

export function failed(message: Text, hint?: Text): BelayError {
  return new BelayError({ layer: "usage", code: "NOT_FETCHED", message, hint });
}

/** The lines of a program's complaint that say something, with no login of an address. */
export function gistOf(output: string): string {
  return output
    .replace(/(?<=:\/\/)[^\s/]*@/g, "")
    .split(/\r?\n/)
    .map((line) => line.replace(/^npm (error|ERR!)\s*/, "").trim())
    .filter((line) => line && !/^(npm (warn|notice)|A complete log|at )/.test(line))
    .slice(0, SHOWN_LINES)
    .join("\n");
}
