import { userInfo } from "node:os";
import { isAbsolute, join } from "node:path";
import { BelayError, type Failure } from "../../../protocol/failure.ts";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { say } from "../../../protocol/phrases/say.ts";
import type { ResolvedModel } from "../../models/models.ts";
import type { Boundary } from "../../sandbox/boundary/boundary.ts";
import { exactPattern } from "../../sandbox/boundary/hosts.ts";
import { ancestors, attempt, inspect } from "../../sandbox/inspect.ts";
import { bypassProxy, type ModelEndpoint } from "../external/endpoint.ts";
import { agentPath, type ShellLaunch } from "../external/start.ts";
import type { AcpAgent } from "./agents.ts";
import { coverAccountShell, coverAllowList } from "./covers.ts";
import { type Additions, ANY_SHELL } from "./known-agents.ts";
import { keepDenials } from "./opencode-denials.ts";
import { prepareState } from "./state.ts";

/** Belay's endpoint, and the model behind it. */
export type Route = { endpoint: ModelEndpoint; model: ResolvedModel };

export interface Launch extends Omit<ShellLaunch, "services">, Pick<Additions, "files" | "session"> {
  signInFiles: string[];
}

interface LaunchParts {
  agent: AcpAgent;
  missing: Failure;
  env: NodeJS.ProcessEnv;
}

/** How to start an agent. With a `route` its model is Belay's endpoint, and it is given none of the person's keys. */
export function prepareLaunch(parts: LaunchParts, boundary: Boundary, route: Route | undefined): Launch {
  const { agent, missing, env: host } = parts;
  const { program } = agent;
  if (!program) throw new BelayError(missing);

  const stray = [...agent.state, ...agent.settings].find((typed) => !isAbsolute(typed) && !typed.startsWith("~/"));
  if (stray) refuse(agent, say("agents.badState", { stray }));

  const { args, env } = fillConfigured(parts, route);
  const given = join(boundary.own.root, "agent-given");
  const own = join(boundary.own.root, "agent-private");
  const { state, settings, signInFiles, skills, variables } = prepareState(agent, boundary.userHome, host, own);
  const keys = route ? [] : agent.keys.flatMap((name) => (host[name] ? [[name, host[name]]] : []));

  const isSignedIn = inspect(signInFiles[0] ?? "") !== undefined;
  const added = combine(
    [
      agent.asking,
      agent.shell ?? ANY_SHELL,
      agent.ignoringWorkspace,
      route ? agent.endpoint?.(route.endpoint, route.model) : isSignedIn ? undefined : agent.withoutSignIn,
    ],
    {
      given,
      private: own,
      program,
      path: env.PATH ?? agentPath(host, boundary),
    },
  );

  const opencode = added.env.OPENCODE_CONFIG_CONTENT;
  if (opencode) added.env.OPENCODE_CONFIG_CONTENT = keepDenials(opencode, settings);

  const account = agent.takesAccountShell
    ? coverAccountShell(
        given,
        attempt(() => userInfo()),
      )
    : undefined;
  const copies = coverAllowList(agent.allowList, { settings, workspace: boundary.workspace, given });
  return {
    program,
    args: [...args, ...added.args],
    // A command could leave code for it in the cache that they would otherwise share.
    env: {
      XDG_CACHE_HOME: join(own, "cache"),
      ...variables,
      ...Object.fromEntries(keys),
      ...env,
      ...added.env,
      ...bypassProxy(host),
    },
    files: { ...added.files, ...copies?.files, ...account?.files },
    covers: [...(copies?.covers ?? []), ...(account?.covers ?? [])],
    hookVariable: agent.hookVariable,
    session: added.session,
    given,
    boundary: {
      ...boundary,
      lent: [...boundary.lent, given],
      denials: [...boundary.denials, ...(agent.loadsDotEnv ? dotEnvDenials(boundary) : [])],
    },
    commandBoundary: { ...boundary, lent: [...boundary.lent, ...skills], hidden: [...boundary.hidden, ...signInFiles] },
    gateway: route?.endpoint.baseUrl,
    hosts: [
      ...agent.hosts,
      ...(route ? [] : (agent.providerHosts ?? [])),
      ...hostsIn([...args, ...Object.values(env)]),
    ],
    telemetryHosts: agent.telemetryHosts,
    state,
    settings,
    signInFiles,
  };
}

/** What the person has configured, with the variables in it filled in. */
function fillConfigured({ agent, env: host }: LaunchParts, route: Route | undefined): Pick<Launch, "args" | "env"> {
  const variables: NodeJS.ProcessEnv = {
    ...host,
    BELAY_MODEL_URL: route?.endpoint.baseUrl ?? "",
    BELAY_MODEL_TOKEN: route?.endpoint.token ?? "",
    BELAY_MODEL: route?.model.choice.useModel ?? "",
  };
  const fill = (text: string): string =>
    text.replace(/\$\{(\w+)\}/g, (_, name: string) => variables[name] ?? refuse(agent, say("agents.unset", { name })));
  return { args: agent.args.map(fill), env: mapValues(agent.env, fill) };
}

/** Of two that give one thing, the later counts. */
function combine(
  additions: (Additions | undefined)[],
  places: Record<string, string>,
): Pick<Launch, "args" | "env" | "files" | "session"> {
  const merged = <Key extends "env" | "files" | "session" | "codex">(key: Key): NonNullable<Additions[Key]> =>
    Object.assign({}, ...additions.map((addition) => addition?.[key]));
  const place = (text: string): string => {
    const encode = (path: string): string => (text.startsWith('{"') ? JSON.stringify(path).slice(1, -1) : path);
    return text.replace(/\{(given|private|program|path)\}/g, (_, name: string) => encode(places[name] ?? ""));
  };

  // Zed's adapter for Codex takes its settings as arguments, and the protocol's own takes them from a variable.
  const codex = place(JSON.stringify(merged("codex")));
  const overrides = toOverrides(JSON.parse(codex));
  const session = merged("session");
  return {
    args: [...additions.flatMap((addition) => addition?.args ?? []).map(place), ...overrides],
    env: { ...mapValues(merged("env"), place), ...(overrides.length > 0 && { CODEX_CONFIG: codex }) },
    files: merged("files"),
    session: Object.keys(session).length > 0 ? session : undefined,
  };
}

function toOverrides(table: object, prefix = ""): string[] {
  return Object.entries(table).flatMap(([key, value]) =>
    typeof value === "object" && !Array.isArray(value)
      ? toOverrides(value, `${prefix}${key}.`)
      : ["-c", `${prefix}${key}=${JSON.stringify(value)}`],
  );
}

function mapValues<From, To>(record: Record<string, From>, change: (value: From) => To): Record<string, To> {
  return Object.fromEntries(Object.entries(record).map(([key, value]) => [key, change(value)]));
}

/** They bind only its own process. Its commands can still read these files. */
function dotEnvDenials({ workspace, userHome }: Boundary): Boundary["denials"] {
  return [...ancestors(workspace), workspace]
    .flatMap((folder) => (folder !== userHome && inspect(join(folder, ".env"))?.isDirectory() === false ? folder : []))
    .map((base) => ({ tool: "read", match: "./.env", decision: "deny", base }));
}

/** Of those texts that are a web address, or an option set to one. */
function hostsIn(texts: string[]): string[] {
  const addresses = texts.flatMap((text) => URL.parse(/^(?:[\w.-]+="?)?(https?:[^"]*)/.exec(text)?.[1] ?? "") ?? []);
  return addresses.map(({ host }) => exactPattern(host));
}

function refuse({ id }: AcpAgent, cause: Text): never {
  throw new BelayError({ layer: "config", code: "BAD_AGENT", message: say("agents.badEntry", { id, cause }) });
}
