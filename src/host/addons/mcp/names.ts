import { hash } from "node:crypto";

/** The shortest limit among providers. */
const MAX_NAME_LENGTH = 64;
const MAX_SERVER_LENGTH = 30;
const HASH_LENGTH = 6;

/** `mcp__SERVER__`. SERVER holds no double underscore, so that a rule for one server never covers another's tools. */
export function prefixOf(server: string): string {
  const plain = server.replace(/[^A-Za-z0-9-]+/g, "_").replace(/^_|_$/g, "");
  const faithful = plain !== "" && plain.length <= MAX_SERVER_LENGTH && /^[ -~]*$/.test(server);
  return `mcp__${faithful ? plain : withHash(plain, server, MAX_SERVER_LENGTH)}__`;
}

/** A name does not depend on the order of the list. Rules ignore letter case, so names differ in more than that. */
export function nameTools(server: string, tools: string[]): Map<string, string> {
  const prefix = prefixOf(server);
  const room = MAX_NAME_LENGTH - prefix.length;
  const simplify = (tool: string): string => tool.replace(/[^\w-]/g, "_");
  const alike = Map.groupBy(new Set(tools), (tool) => simplify(tool).toLowerCase());

  function nameOf(tool: string): string {
    const plain = simplify(tool);
    const alone = alike.get(plain.toLowerCase())?.length === 1;
    const fits = plain !== "" && plain.length <= room && (alone || tool === plain.toLowerCase());
    return prefix + (fits ? plain : withHash(plain, tool, room));
  }
  return new Map(tools.map((tool) => [tool, nameOf(tool)]));
}

/** Whether a tool's name is so long that it may have been cut, or would be. */
export function mayBeShortened(name: string): boolean {
  return name.length >= MAX_NAME_LENGTH || (name.endsWith("*") && name.length >= MAX_NAME_LENGTH - HASH_LENGTH);
}

function withHash(plain: string, original: string, room: number): string {
  const start = plain.slice(0, room - HASH_LENGTH - 1).replace(/^_+|_+$/g, "");
  return [start, hash("sha256", original).slice(0, HASH_LENGTH)].filter(Boolean).join("_");
}
