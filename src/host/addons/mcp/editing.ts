import { z } from "zod";
import { BelayError, messageOf } from "../../../protocol/failure.ts";
import { MASK } from "../../../protocol/mcp.ts";
import { parseDocument } from "../../base/config/json-file.ts";
import type { Settings } from "../../base/config/settings.ts";
import { badEntry, type RawEntry, readEntry, SECRET_NAME } from "./config.ts";

const AnyObject = z.record(z.string(), z.unknown());
const ONLY_VARIABLE = /^(\w+ )?\$\{[\w:]+\}$/;

/** Takes a whole file of another app, its block, or only the lines inside the block. */
export function addServers(settings: Settings, json: string): void {
  const text = json.trim();
  const pasted = parseDocument("The text", text.startsWith('"') ? `{${text}\n}` : text, AnyObject);
  const block = pasted.mcpServers ?? pasted.servers ?? pasted;
  const entries = isObject(block) ? Object.entries(block) : [];
  if (entries.length === 0 || !entries.every(([name, entry]) => name.trim() && isObject(entry))) {
    throw badEntry("Expected servers by name.", 'For example: { "mcpServers": { "files": { "command": "…" } } }');
  }

  settings.update(({ mcpServers }) =>
    entries.map(([name, entry]) => {
      if (Object.hasOwn(mcpServers, name)) throw badEntry(`There is already a server named ${name}.`);
      return { path: ["mcpServers", name], value: check(name, entry as RawEntry) };
    }),
  );
}

export function changeServer(settings: Settings, name: string, change: { json: string } | { enabled: boolean }): void {
  settings.update(({ mcpServers }) => {
    const old = Object.hasOwn(mcpServers, name) ? mcpServers[name] : undefined;
    if (!old) throw noSuchServer(name);

    const path = ["mcpServers", name];
    if ("json" in change) {
      return [{ path, value: check(name, unmask(parseDocument("The text", change.json, AnyObject), old)) }];
    }
    return [
      { path: [...path, "enabled"], value: undefined },
      { path: [...path, "disabled"], value: change.enabled ? undefined : true },
    ];
  });
}

/** People paste keys into `env` and `headers`, and under keys that belong to other apps. */
export function mask(entry: RawEntry, all = false): RawEntry {
  const hide = (key: string, value: unknown): unknown => {
    const sensitive = all || key === "env" || key === "headers";
    if (isObject(value)) return mask(value, sensitive);
    return (sensitive || SECRET_NAME.test(key)) && !ONLY_VARIABLE.test(String(value)) ? MASK : value;
  };
  return Object.fromEntries(Object.entries(entry).map(([key, value]) => [key, hide(key, value)]));
}

function unmask(entry: RawEntry, old: unknown): RawEntry {
  const restore = (key: string, value: unknown): unknown => {
    const kept = isObject(old) ? old[key] : undefined;
    if (isObject(value)) return unmask(value, kept);
    if (value === MASK && kept === undefined) throw badEntry(`${key} has no saved value. Type it in.`);
    return value === MASK ? kept : value;
  };
  return Object.fromEntries(Object.entries(entry).map(([key, value]) => [key, restore(key, value)]));
}

export function noSuchServer(name: string): BelayError {
  const message = `There is no MCP server named ${name}.`;
  return new BelayError({ layer: "usage", code: "NOT_FOUND", message, hint: '"belay mcp list" names them.' });
}

function check(name: string, entry: RawEntry): RawEntry {
  try {
    readEntry(entry);
    return entry;
  } catch (error) {
    throw badEntry(`${name}: ${messageOf(error)}`);
  }
}

function isObject(value: unknown): value is RawEntry {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}
