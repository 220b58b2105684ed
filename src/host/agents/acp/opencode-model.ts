import { join } from "node:path";
import { z } from "zod";
import { realPath } from "../../base/paths.ts";
import { attempt } from "../../sandbox/inspect.ts";
import type { SessionParts } from "./session.ts";
import { readState } from "./sign-in.ts";

const Recent = z.object({ recent: z.array(z.object({ providerID: z.string(), modelID: z.string() })) });

/**
 * Over ACP, opencode begins with a free model of its maker's, whatever the person is signed in to. This gives the one
 * that they last picked in its terminal, or else one of a provider that they have signed in to.
 */
export function preferSignedIn(current: string, offered: string[], { home, env, launch }: SessionParts): string {
  if (!current.startsWith("opencode/")) return current;

  const load = (path: string): unknown => attempt(() => JSON.parse(readState(realPath(path)) ?? ""));
  const folder = env.XDG_STATE_HOME || join(home.userHome, ".local/state");
  const recent = Recent.safeParse(load(join(folder, "opencode/model.json"))).data?.recent ?? [];
  const picked = recent.map(({ providerID, modelID }) => `${providerID}/${modelID}`).find((id) => offered.includes(id));

  const providers = Object.keys(load(launch.signInFiles[0] ?? "") ?? {});
  return picked ?? [current, ...offered].find((id) => providers.some((one) => id.startsWith(`${one}/`))) ?? current;
}
