import { relative, resolve } from "node:path";
import type { ContentBlock, Diff, ToolCallUpdate, ToolKind } from "@agentclientprotocol/sdk";
import { z } from "zod";
import type { Preview } from "../../../protocol/permission.ts";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { english, say, sentences, worded } from "../../../protocol/phrases/say.ts";
import { toScript } from "../../../protocol/shell-words.ts";
import { nameTools, prefixOf } from "../../addons/mcp/names.ts";
import { isWithin } from "../../base/paths.ts";
import { WRITERS } from "../../sandbox/boundary/denials.ts";
import { firstLine } from "../../tools/bash/notes.ts";
import { diffTexts } from "../../tools/files/diff.ts";
import { exists, locate, showName } from "../../tools/files/names.ts";
import { flatten } from "../../tools/files/text.ts";
import { type Tool, ToolError } from "../../tools/tool.ts";
import { commandPlan, type ForeignCall, failing, requireWritable } from "../external/call.ts";
import { serverName } from "../external/mcp-relay.ts";
import type { AcpAgent } from "./agents.ts";
import type { Launch } from "./launch.ts";
import type { SessionParts } from "./session.ts";

/** All that the agent has said of one call so far. */
export type Report = ToolCallUpdate;

const WRITING: ToolKind[] = ["edit", "delete", "move"];
const PATH_KEYS = [
  "path",
  "file_path",
  "filePath",
  "filepath",
  "absolute_path",
  "notebook_path",
  "source",
  "destination",
];
/** Where Qwen Code, Claude Code, Goose and Gemini CLI name the tool. */
const Named = z.union([
  z.object({ toolName: z.string() }).transform(({ toolName }) => toolName),
  z.object({ claudeCode: z.object({ toolName: z.string() }) }).transform(({ claudeCode }) => claudeCode.toolName),
  z
    .object({ goose: z.object({ toolCall: z.object({ toolName: z.string() }) }) })
    .transform(({ goose }) => goose.toolCall.toolName),
  z
    .object({ "gemini-cli": z.object({ mcp: z.object({ server_name: z.string(), tool_name: z.string() }) }) })
    .transform(({ "gemini-cli": { mcp } }) => prefixOf(mcp.server_name) + mcp.tool_name),
]);
const McpInput = z.object({
  server: z.string(),
  tool: z.string(),
  arguments: z.record(z.string(), z.unknown()).nullish(),
});
/** The input of Goose's tools for editing and writing. */
const Change = z.union([
  z
    .object({ path: z.string(), before: z.string(), after: z.string() })
    .transform(({ path, before, after }) => ({ path, oldText: before, newText: after })),
  z.object({ path: z.string(), content: z.string() }).transform(({ path, content }) => ({ path, newText: content })),
]);
/** Codex sends the whole of its event. */
const Printed = z.union([
  z.object({ formatted_output: z.string() }).transform(({ formatted_output }) => formatted_output),
  z.object({ stdout: z.string(), stderr: z.string() }).transform(({ stdout, stderr }) => stdout + stderr),
]);
/** Whose rules hold for a call of each kind. */
const RULED_AS: Partial<Record<ToolKind, string[]>> = {
  execute: ["bash"],
  edit: WRITERS,
  delete: WRITERS,
  move: WRITERS,
  read: ["read"],
  fetch: ["fetch", "host"],
};

/** An update leaves out what has not changed. A question about a call often says less than was known already. */
export function merge(known: Report | undefined, update: Report, agent: AcpAgent): Report {
  const { commandInTitle, mcpInInput } = agent;
  const mcp = mcpInInput ? McpInput.safeParse(update.rawInput).data : undefined;
  if (mcp) {
    const { server, tool } = mcp;
    const told = { name: nameTools(server, [tool]).get(tool), title: `${server}: ${tool}`, rawInput: mcp.arguments };
    return merge(known, { ...update, ...told }, { ...agent, mcpInInput: false });
  }
  // Its question about such a call is in the words of its own protocol.
  if (mcpInInput && known?.name?.startsWith("mcp__"))
    update = { ...update, name: undefined, title: undefined, rawInput: undefined };

  const name = update.name ?? Named.safeParse(update._meta).data ?? known?.name;
  const byName = agent.toolKinds?.get(name ?? "");
  if (byName) update = fromInput(update, byName, known);

  // Output does not take the place of the change that was asked about.
  const diffs = known && diffsOf(update).length === 0 ? diffsOf(known) : [];
  const rawInput = { ...inputOf(known), ...inputOf(update) };
  const told = update.kind && update.kind !== "other" ? update.kind : known?.kind;
  // Codex calls a command a read or a search if it looks like one.
  const kind = Array.isArray(rawInput.command) && (told === "read" || told === "search") ? "execute" : told;
  if (commandInTitle && kind === "execute" && rawInput.command === undefined) {
    rawInput.command = update.title ?? undefined;
    rawInput.workdir = /^\[in (.+?)\](?: |$)/.exec(outputOf(update))?.[1];
  }

  return {
    toolCallId: update.toolCallId,
    title: update.title || known?.title,
    name,
    kind,
    status: update.status ?? known?.status,
    content: update.content?.length ? [...diffs, ...update.content] : known?.content,
    locations: update.locations?.length ? update.locations : known?.locations,
    rawInput,
    rawOutput: update.rawOutput ?? known?.rawOutput,
  };
}

/** The call stays as its input tells it. What the agent adds after its question would make it seem another. */
function fromInput(update: Report, kind: ToolKind, known: Report | undefined): Report {
  const change = kind === "edit" ? Change.safeParse({ ...inputOf(known), ...inputOf(update) }).data : undefined;
  const output = update.content?.filter(({ type }) => type !== "diff") ?? [];
  return { ...update, kind, locations: undefined, content: change ? [{ type: "diff", ...change }, ...output] : output };
}

/** Where a command is said to run. */
export function folderOf(report: Report, workspace: string): string {
  const { workdir, cwd, directory } = inputOf(report);
  return resolve(workspace, String(workdir ?? cwd ?? directory ?? ""));
}

export function describeCall(
  report: Report,
  { agent, mcp, sandbox, launch }: SessionParts,
  workspace: string,
): ForeignCall {
  const { toolCallId: id, kind } = report;
  const args = inputOf(report);
  const paths = pathsOf(report);
  const command = commandOf(report);
  const url = URL.parse(String(args.url));
  const title = firstLine(report.title ?? "");
  const server = findServer(report, mcp?.sources.map(serverName) ?? []);
  const names = paths.map((path) => showFile(path, workspace)).join(", ");
  const confined = sandbox.status.kind !== "none";

  const relayed = server ? mcp?.find(server) : undefined;
  if (server && relayed && relayed.name !== server) return describeShared(id, server, relayed, args);

  if (!server && command !== undefined) {
    const plan = commandPlan(command, folderOf(report, workspace), confined);
    return { id, name: "bash", category: "exec", description: firstLine(command), plan };
  }

  if (!server && kind && WRITING.includes(kind) && paths.length > 0) {
    const plan: ForeignCall["plan"] = ({ boundary }) => {
      const real = paths.map((path) => locate(path, boundary));
      if (confined && agent.writesItself) for (const path of real) requireWritable(agent.name, boundary, path);

      const [diff] = diffsOf(report);
      const others = real.length > 1 ? [say("agents.changesFiles", { count: real.length, names })] : [];
      const plain = onPaths("write", real);
      return diff ? { ...plain, preview: () => previewDiff(diff, locate(diff.path, boundary), others) } : plain;
    };
    return { id, name: "edit", category: "edit", description: kind === "edit" ? names : `${kind} ${names}`, plan };
  }

  if (!server && (kind === "search" || (kind === "read" && paths.length > 0))) {
    const plan: ForeignCall["plan"] = ({ boundary }) => {
      const real = (paths.length > 0 ? paths : ["."]).map((path) => locate(path, boundary));
      for (const path of real) requireNoSignIn(agent, launch, path);
      return onPaths("read", real);
    };
    const [name, description] = kind === "read" ? ["read", names] : ["grep", title];
    return { id, name, category: "info", description, plan };
  }

  if (!server && kind === "fetch" && url) {
    const preview = { kind: "url", url: url.href } as const;
    const plan: ForeignCall["plan"] = () => ({ target: url.href, needs: [{ kind: "host", host: url.host }], preview });
    return { id, name: "fetch", category: "exec", description: url.href, plan };
  }

  // A title proves nothing, so it can get a command or an address denied but never allowed.
  const tools = !server && kind ? RULED_AS[kind] : undefined;
  const guessed = kind === "execute" ? (report.title ?? undefined) : undefined;
  const addresses = (tools && kind === "fetch" && report.title?.match(/https?:\/\/[^\s"']+/gi)) || [];
  const hosts = addresses.flatMap((address) => URL.parse(address)?.host ?? []);
  // What a server says of its tool is weighed together with the arguments, which some agents do not tell.
  const offered = Object.keys(args).length > 0 ? relayed : undefined;
  const plan: ForeignCall["plan"] = (context) => ({
    target: title,
    needs: [
      ...(offered?.plan(args, context).needs ?? [{ kind: "mcp" as const, args }]),
      ...(tools ? [{ kind: "untold" as const, tools, command: guessed }] : []),
      ...hosts.map((host) => ({ kind: "host" as const, host })),
    ],
    preview: { kind: "arguments", provider: agent.name, json: JSON.stringify(args, null, 2) },
  });
  // The name must not pass for one of Belay's tools, whose rules would then apply.
  const name = server ?? `${agent.id}:${report.name ?? (title || "tool")}`;
  const call: ForeignCall = { id, name, category: kind === "think" ? "info" : "mcp", description: title, plan };
  return agent.turnedOff?.includes(report.name ?? "")
    ? failing(call, "This tool is turned off. Do the work yourself.")
    : call;
}

/**
 * One of Belay's own tools gets its usual card. An agent that asks without the arguments is let through under the
 * relay's name, which allows nothing: the call is decided when it arrives.
 */
function describeShared(id: string, relayName: string, tool: Tool, told: unknown): ForeignCall {
  const { data: args, success } = tool.parameters.safeParse(told);
  if (!success) {
    const preview = { kind: "arguments", provider: "Belay", json: JSON.stringify(told) } as const;
    const plan: ForeignCall["plan"] = () => ({ target: tool.name, needs: [{ kind: "own" }], preview });
    return { id, name: relayName, category: "info", description: "", plan };
  }

  const plan: ForeignCall["plan"] = (context) => {
    const { target, needs, prepare } = tool.plan(args, context);
    return { target, needs, preview: async () => (await prepare()).preview };
  };
  return { id, name: tool.name, category: "mcp", description: english(tool.describe(args)), plan };
}

/** Belay's own tools would pass over these. The agent's can read all that its process can. */
function requireNoSignIn({ name }: AcpAgent, { signInFiles }: Launch, path: string): void {
  if (isWithin("/proc", path) || signInFiles.some((file) => isWithin(path, file))) {
    throw new ToolError(`${path} holds the sign-in of ${name}, which no mode opens. Name a narrower path.`);
  }
}

function onPaths(kind: "read" | "write", paths: string[]): ReturnType<ForeignCall["plan"]> {
  const target = paths.join(", ");
  return { target, needs: paths.map((path) => ({ kind, path })), preview: { kind: "path", path: target } };
}

export function showFile(path: string, workspace: string): string {
  return showName(isWithin(workspace, path) ? relative(workspace, path) || "." : path);
}

export function pathsOf(report: Report): string[] {
  const input = inputOf(report);
  const told = [...diffsOf(report), ...(report.locations ?? [])].map(({ path }) => path).filter(Boolean);
  const given = PATH_KEYS.map((key) => input[key]).filter((path) => typeof path === "string");
  return [...new Set(told.length > 0 ? told : given)];
}

export function commandOf(report: Report): string | undefined {
  const { command, args } = inputOf(report);
  if (report.kind !== "execute") return undefined;
  if (Array.isArray(command)) return toScript(command.map(String));
  if (typeof command !== "string") return undefined;
  return toScript([command, ...(Array.isArray(args) ? args.map(String) : [])]);
}

export function diffsOf({ content }: Report): (Diff & { type: "diff" })[] {
  return content?.filter((part) => part.type === "diff") ?? [];
}

export function outputOf({ content, rawOutput }: Report): string {
  const texts = content?.flatMap((part) => (part.type === "content" ? textOf(part.content) : [])) ?? [];
  if (texts.length > 0 || rawOutput === undefined || rawOutput === null) return texts.join("\n");
  return typeof rawOutput === "string" ? rawOutput : (Printed.safeParse(rawOutput).data ?? JSON.stringify(rawOutput));
}

export function textOf(block: ContentBlock): string {
  if (block.type === "text") return block.text;
  if (block.type === "resource_link") return block.uri;
  return block.type === "resource" && "text" in block.resource ? block.resource.text : `[${block.type}]`;
}

export function inputOf(report: Report | undefined): Record<string, unknown> {
  const input = report?.rawInput ?? {};
  return typeof input === "object" ? { ...input } : { input };
}

/** Belay's name for the call, if it is of an MCP server's tool. Agents write `mcp__SERVER__TOOL` or `SERVER_TOOL`. */
function findServer({ name, title, kind }: Report, servers: string[]): string | undefined {
  // A title may be the model's own words, so it cannot make a command or an edit pass for something else.
  const label = name ?? (kind ? "" : (title ?? ""));
  if (/^mcp__[\w-]+$/.test(label)) return label;
  if (kind) return undefined;

  const fitting = servers.filter((known) => label.startsWith(`${known}_`));
  const [server] = fitting.toSorted((a, b) => b.length - a.length);
  return server && prefixOf(server) + label.slice(server.length).replace(/^_+/, "");
}

async function previewDiff({ oldText, newText }: Diff, path: string, others: Text[]): Promise<Preview> {
  const { patch, notes } = await diffTexts(flatten(oldText ?? ""), flatten(newText));
  return worded({
    kind: "diff",
    path,
    patch,
    created: !exists(path),
    note: sentences(...others, ...notes) || undefined,
  });
}
