import { existsSync } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import { delimiter, join } from "node:path";
import type { ResolvedModel } from "../../models/models.ts";
import { type Boundary, isStillThere } from "../../sandbox/boundary/boundary.ts";
import { bypassProxy, type ModelEndpoint } from "../external/endpoint.ts";
import { agentPath, type ShellLaunch } from "../external/start.ts";

/** The rest of the window is room for its request for a summary, and for the summary. */
const COMPACT_AT_PERCENT = 75;
/** It passes over all settings for compaction that name its default window. */
const DEFAULT_WINDOW = 200_000;

interface LaunchParts {
  boundary: Boundary;
  confined: boolean;
  endpoint: ModelEndpoint;
  model: ResolvedModel;
  env: NodeJS.ProcessEnv;
  /** The session to resume. */
  sessionId: string | undefined;
}

/** Writes the settings that aionrs is started with, where neither it nor the workspace can change them. */
export async function prepareLaunch(parts: LaunchParts): Promise<Omit<ShellLaunch, "program" | "services">> {
  const { boundary, confined, endpoint, model, env, sessionId } = parts;
  const settings = settingsFolder(boundary);
  const sessions = findSessions(boundary, sessionId);
  for (const folder of [settings, sessions]) await mkdir(folder, { recursive: true, mode: 0o700 });
  const described = describeSettings(sessions, model.definition.contextWindow, endpoint.token);
  await writeFile(join(settings, ".aionrs.toml"), described, { mode: 0o600 });

  const provider = ["--provider", "openai", "--base-url", endpoint.baseUrl, `--model=${model.choice.useModel}`];
  // It takes only the kind of shell from SHELL, and looks for that on PATH.
  const shell = { SHELL: "/bin/bash", PATH: [join(settings, "bin"), agentPath(env, boundary)].join(delimiter) };
  // Its prompt tells the model to write its memory, and the usual folder for that is hidden.
  const memory: Record<string, string> = confined ? { AIONRS_MEMORY_DIR: join(boundary.own.scratch, "aionrs") } : {};
  return {
    args: ["--json-stream", "--project-dir", settings, ...provider, ...(sessionId ? ["--resume", sessionId] : [])],
    env: { ...shell, ...memory, ...bypassProxy(env) },
    boundary: { ...boundary, lent: [...boundary.lent, settings] },
    given: settings,
    commandBoundary: boundary,
    // Only without a sandbox does it have the person's settings, and so their hooks.
    hookVariable: confined ? undefined : "TOOL_NAME",
    state: [sessions],
    gateway: endpoint.baseUrl,
    hosts: [],
  };
}

/** It is read-only for the agent. */
export function settingsFolder({ own }: Boundary): string {
  return join(own.root, "aionrs");
}

/** A session stays where it began, and those of Belay's first releases began in the workspace. */
function findSessions({ workspace, own }: Boundary, sessionId: string | undefined): string {
  const inWorkspace = join(workspace, ".aionrs", "sessions");
  const isThere = sessionId && isStillThere(inWorkspace) && existsSync(join(inWorkspace, "sessions", sessionId));
  return isThere ? inWorkspace : join(own.root, "aionrs-sessions");
}

function describeSettings(sessions: string, contextWindow: number, token: string): string {
  return `# It asks about every call, and Belay answers.
[tools]
allow_list = []

[session]
directory = ${JSON.stringify(sessions)}

# It would answer a second Read with "unchanged", also after a summary has replaced the first.
[file_cache]
enabled = false

[compact]
context_window = ${contextWindow === DEFAULT_WINDOW ? contextWindow - 1 : contextWindow}
autocompact_threshold_pct = ${COMPACT_AT_PERCENT}
emergency_buffer = 0
# Past ten results it would erase all but five, even before the model has seen them.
compactable_tools = []

# A key in its global settings would count before one in its environment.
[providers.openai]
api_key = ${JSON.stringify(token)}

# It would hide the calls that Stop or a crash cut off, and the model would make them again.
[providers.openai.compat]
clean_orphan_tool_calls = false
`;
}
