import { once } from "node:events";
import { constants, readdirSync, readFileSync, statSync } from "node:fs";
import { connect } from "node:net";
import { basename, dirname, isAbsolute, join } from "node:path";
import { isWithin, realPath } from "../../base/paths.ts";
import { currentView, keyInView } from "../../base/view.ts";
import { attempt, inspect, O_PATH, openReal, outermost } from "../inspect.ts";
import type { Command } from "../sandbox.ts";
import { searchTree } from "../tree-search.ts";
import { isHidden } from "./boundary.ts";

/** A row of the kernel's table for a socket that waits for others: its number, and the name that it was bound by. */
const WAITING = /^(?:\S+ +){5}01 +(\d+) ([^@\n].*)$/gm;
/** A sandbox has these by itself, but for what is lent from inside them. */
const ITS_OWN = ["/proc", "/sys", "/dev", "/run", "/tmp"];
const MAX_KEPT = 16;
/** The tables of other networks are good for this many times as long as it took to read them. */
const KEPT_FOR = 100;
const LOOK_EVERY_MS = 250;
/** An agent, a server or an extension mostly waits, and must not keep the host busy. */
const LASTING_LOOK_MS = 1000;

interface Bound {
  id: string;
  name: string;
}

/** `network` is missing where that is another user's. */
type Table = { pid: string; network: number | undefined; sockets: Bound[] };

const searches = new Map<string, { stamp: string; found: string[] }>();
/** The files that no table names: whether something listened, and which sockets there were at that time. */
const tried = new Map<string, { stamp: string; isListenedOn: boolean }>();
let elsewhere: { tables: Table[]; goodUntil: number } | undefined;

/**
 * The sockets that programs listen on, in this machine's network or a container's, but not in the command's own. One
 * that nothing listens on is left alone, since a mask would keep a server from removing it.
 */
export async function findSockets(command: Command): Promise<string[]> {
  if (process.platform !== "linux") return [];

  const own = command.link?.namespace?.id;
  const others = otherTables().filter(({ network }) => network === undefined || network !== own);
  return await locate(
    command,
    others.flatMap(({ sockets }) => sockets),
  );
}

/** No mask can be added to a sandbox that runs. `onFound` tells of a socket that would need one. */
export function watchSockets(command: Command, masked: string[], onFound: (path: string) => void): Disposable {
  const identify = (path: string): string => JSON.stringify([path, inspect(path)?.ino]);
  const known = new Set(masked.map(identify));
  const isShown = (path: string): boolean =>
    !isHidden(command.boundary, path) &&
    // No connection passes through a draft's overlay.
    !currentView()?.folders.some((folder) => isWithin(folder, path)) &&
    rootsOf(command).some(
      (root) => isWithin(root, path) && !ITS_OWN.some((own) => isWithin(root, own) && isWithin(own, path)),
    );
  let isOver = false;

  const isNew = (path: string): boolean => isShown(path) && !known.has(identify(path));

  /** A name says little about a container's file, so one that a sandbox of Belay's has bound too is taken for that. */
  async function findInContainers(): Promise<string | undefined> {
    const bound = (isOurs: boolean): Bound[] =>
      otherTables().flatMap(({ pid, sockets }) => (sockets.length > 0 && isDescendant(pid) === isOurs ? sockets : []));
    const foreign = bound(false);

    for (const path of foreign.length > 0 ? await searchSockets(command, foreign, "containers") : []) {
      if (!isNew(path) || !mayBeOneOf(foreign, path) || !(await isListenedOn(path))) continue;
      elsewhere = undefined;
      if (!mayBeOneOf(bound(true), path)) return path;
      known.add(identify(path));
    }
    return undefined;
  }

  async function look(): Promise<void> {
    const found = (await locate(command, [])).find(isNew) ?? (await findInContainers());
    if (isOver) return;
    if (found) onFound(found);
    else timer.refresh();
  }
  const timer = setTimeout(look, command.channels ? LASTING_LOOK_MS : LOOK_EVERY_MS).unref();

  return {
    [Symbol.dispose]() {
      isOver = true;
      clearTimeout(timer);
    },
  };
}

/** A name that is relative, a container's or out of date does not say where its file is, so that is found by its type. */
async function locate(command: Command, inContainers: Bound[]): Promise<string[]> {
  const here = readTable("self");
  const byName = Map.groupBy(here, ({ name }) => name);
  const placed = here.filter(
    ({ name }) => isAbsolute(name) && byName.get(name)?.length === 1 && inspect(name)?.isSocket(),
  );
  const unplaced = [...here.filter((socket) => !placed.includes(socket)), ...inContainers];

  const paths = new Set(placed.flatMap(({ name }) => attempt(() => realPath(name)) ?? []));
  for (const path of unplaced.length > 0 ? await searchSockets(command, unplaced) : []) {
    if (!paths.has(path) && (mayBeOneOf(unplaced, path) || (await isRenamed(path, here)))) paths.add(path);
  }
  return [...paths];
}

/** The folders are searched again only once the sockets have changed. */
async function searchSockets(command: Command, wanted: Bound[], kind = "sockets"): Promise<string[]> {
  const roots = rootsOf(command).filter((root) => !isHidden(command.boundary, root));
  const key = keyInView(`${kind} ${JSON.stringify(roots)}`);
  const stamp = stampOf(wanted);
  const earlier = searches.get(key);
  if (earlier?.stamp === stamp && earlier.found.every((path) => inspect(path))) return earlier.found;

  const unseen = new Set([...command.boundary.hidden, ...ITS_OWN]);
  const found = await searchTree({
    key,
    roots: outermost(roots),
    skip: (folder) => unseen.has(folder) && !roots.includes(folder),
    visit: (folder, entries = []) => ({
      found: entries.filter((entry) => entry.isSocket()).map(({ name }) => join(folder, name)),
      enter: entries.filter((entry) => entry.isDirectory()).map(({ name }) => join(folder, name)),
    }),
  });

  if (searches.size >= MAX_KEPT) searches.clear();
  searches.set(key, { stamp, found });
  return found;
}

function stampOf(sockets: Bound[]): string {
  return sockets.map(({ id }) => id).join();
}

/** Some programs, such as ssh, bind a longer name and then rename it. */
function mayBeOneOf(sockets: Bound[], path: string): boolean {
  return sockets.some(
    ({ name }) => basename(name) === basename(path) || (dirname(name) === dirname(path) && name.startsWith(`${path}.`)),
  );
}

/**
 * A file that no table names is left over, or has been renamed, and only an attempt to connect tells which. One that was
 * found to be renamed does not become the conversation's own because a job takes its name.
 */
async function isRenamed(path: string, here: Bound[]): Promise<boolean> {
  const inOthers = (): Bound[] => otherTables().flatMap(({ sockets }) => sockets);
  const earlier = tried.get(path);
  const stamp = stampOf([...here, ...inOthers()]);
  if (earlier?.stamp === stamp) return earlier.isListenedOn;

  if (!earlier?.isListenedOn) {
    // The tables that are kept may be older than the file.
    if (!mayBeOneOf(inOthers(), path)) elsewhere = undefined;
    if (mayBeOneOf(inOthers(), path)) return false;
  }
  const found = { stamp, isListenedOn: await isListenedOn(path) };
  tried.set(path, found);
  return found.isListenedOn;
}

/** It sends nothing. In doubt, something listens. */
async function isListenedOn(path: string): Promise<boolean> {
  try {
    // A socket's address is short, and no link may lead this to a socket elsewhere.
    using held = openReal(path, O_PATH | constants.O_NOFOLLOW);
    const socket = connect(held.path);
    await once(socket, "connect").finally(() => socket.destroy());
    return true;
  } catch (error) {
    return !["ECONNREFUSED", "ENOENT"].includes((error as NodeJS.ErrnoException).code ?? "");
  }
}

function rootsOf({ boundary, granted }: Command): string[] {
  return [...new Set([...boundary.folders, ...boundary.lent, ...granted])];
}

/** Each network has a table of its own, which any user can read through one of its processes. */
function otherTables(): Table[] {
  const start = performance.now();
  if (elsewhere && start < elsewhere.goodUntil) return elsewhere.tables;

  const inodeOf = (path: string): number | undefined => attempt(() => statSync(`/proc/${path}`).ino);
  const pids = readdirSync("/proc").filter((name) => /^\d+$/.test(name));
  const byTable = new Map(pids.map((pid) => [inodeOf(`${pid}/net/unix`), pid]));
  byTable.delete(inodeOf("self/net/unix"));
  byTable.delete(undefined);

  const tables = Array.from(byTable.values(), (pid) => ({
    pid,
    network: inodeOf(`${pid}/ns/net`),
    sockets: readTable(pid),
  }));
  const end = performance.now();
  elsewhere = { tables, goodUntil: end + (end - start) * KEPT_FOR };
  return tables;
}

function isDescendant(pid: string): boolean {
  const parent = /^PPid:\s+([1-9]\d*)/m.exec(attempt(() => readFileSync(`/proc/${pid}/status`, "utf8")) ?? "")?.[1];
  return parent !== undefined && (Number(parent) === process.pid || isDescendant(parent));
}

function readTable(pid: string): Bound[] {
  const table = attempt(() => readFileSync(`/proc/${pid}/net/unix`, "utf8")) ?? "";
  return Array.from(table.matchAll(WAITING), ([, id = "", name = ""]) => ({ id, name }));
}
