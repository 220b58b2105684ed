import { join } from "node:path";
import writeFileAtomic from "write-file-atomic";
import { z } from "zod";
import type { Home } from "../../base/home.ts";
import { programName } from "../../broker/policy/risk/options.ts";
import { attempt, readSmallFile } from "../../sandbox/inspect.ts";
import type { HostRequest } from "../../sandbox/network/route.ts";
import { ownFolders } from "./boundary.ts";
import type { LocalServer } from "./config.ts";

/** Python's index keeps its files on a second host. */
const FOR_PYTHON = /^(?:uvx?|pipx)$/;
const Known = z.object({ hosts: z.array(z.string()), isWhole: z.boolean() });

/**
 * Whether a host is the registry of a server that `npx` or the like fetches. Its home starts empty, and no package can
 * run before it is fetched, so the first host that it ever wants is the runner's own choice. That is kept where the
 * server cannot write.
 */
export function isRegistry(home: Home, server: LocalServer, { host, via, mirror }: HostRequest): boolean {
  if (via) return false;

  const isPython = FOR_PYTHON.test(programName(server.command));
  const path = join(ownFolders(home, server).root, isPython ? "python-registry.json" : "registry.json");
  const known = attempt(() => Known.parse(JSON.parse(readSmallFile(path)))) ?? { hosts: [], isWhole: false };
  if (known.hosts.includes(host) || known.isWhole) return known.hosts.includes(host);

  const hosts = [...known.hosts, host];
  writeFileAtomic.sync(path, JSON.stringify({ hosts, isWhole: !isPython || mirror === true || hosts.length > 1 }));
  return true;
}
