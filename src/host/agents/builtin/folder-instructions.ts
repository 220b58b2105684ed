import { hash } from "node:crypto";
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { ToolCall } from "@earendil-works/pi-ai";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { say } from "../../../protocol/phrases/say.ts";
import { isWithin } from "../../base/paths.ts";
import type { RunBroker } from "../../broker/broker.ts";
import { estimateText, lengthWithin } from "../../models/token-estimate.ts";
import type { Boundary } from "../../sandbox/boundary/boundary.ts";
import { ancestors, attempt, inspect } from "../../sandbox/inspect.ts";
import { type Instructions, readInstructionsIn } from "../../tools/files/instructions.ts";
import { locate, pathMeant, showPath } from "../../tools/files/names.ts";
import type { Context } from "./context.ts";
import { callsIn, type EntryBody } from "./history.ts";

type Files = Instructions["files"];
/** `folder` is the one that it is for. */
type FolderFile = Files[number] & { folder: string; digest: string };

const CUSTOM_TYPE = "belay.instructions";
/** Of the window, for the files that come at one time. */
const SHARE = 1 / 6;
const MOST_PATHS_A_COMMAND = 20;
const PATH_IN_COMMAND = /(?<=\b(?:cd|-C) )[\w@.-]+(?![\w@./-])|(?<=^|[\s"'=<>])[\p{L}\p{N}_@.~-]*\/[^\s"';|&)<>]*/gu;

/**
 * Gives the model a folder's instructions once it works in that folder. They come as a message, so that the system
 * prompt stays cached, and come again if a summary has replaced them or a later run finds them changed.
 */
export class FolderInstructions {
  readonly #broker: RunBroker;
  readonly #context: Context;
  /** Those in the system prompt. */
  readonly #stated: string[];
  /** By folder, for this run. */
  readonly #found = new Map<string, FolderFile[]>();
  #listed: string[];

  constructor(broker: RunBroker, context: Context, stated: Files) {
    this.#broker = broker;
    this.#context = context;
    this.#stated = stated.map(({ path }) => path);
    this.#listed = broker.run.conversation().extra.instructions ?? [];
  }

  /** For the folders that the latest calls touched. */
  async due(window: number): Promise<EntryBody[]> {
    const { messages } = this.#context;
    const touched = succeededCalls(messages).flatMap(pathsIn);
    if (touched.length === 0) return [];

    const { run } = this.#broker;
    const boundary = this.#broker.boundary();
    const files = new Map<string, FolderFile>();
    for (const typed of touched) {
      for (const file of await this.#filesAbove(typed, boundary)) if (!files.has(file.path)) files.set(file.path, file);
    }

    const told = toldIn(messages);
    const news = [...files.values()].filter(
      ({ path, digest }) => !this.#stated.includes(path) && told.get(path) !== digest,
    );
    const fitted = withinWindow(news, window, (message) => run.noticeOnce("warning", message));
    return news.map(({ path, folder, digest }, index) => {
      const heading = `Instructions for work under ${showPath(folder, boundary)}/, from ${showPath(path, boundary)}`;
      const text = `${heading}. There they come before more general ones, but never before the person's words.`;
      const content = `${text}\n\n${fitted[index]?.content}`;
      return { type: "custom_message", customType: CUSTOM_TYPE, content, display: false, details: { path, digest } };
    });
  }

  /** Keeps the conversation's list of the files that the model has now. */
  list(): void {
    const instructions = [...this.#stated, ...toldIn(this.#context.messages).keys()];
    if (instructions.join("\0") === this.#listed.join("\0")) return;

    this.#listed = instructions;
    this.#broker.run.emitSoon({ type: "conversation.changed", extra: { instructions } });
  }

  async #filesAbove(typed: string, boundary: Boundary): Promise<FolderFile[]> {
    const { run, resources } = this.#broker;
    const path = attempt(() => locate(pathMeant(typed, boundary), boundary));
    const [root] = boundary.folders.filter((folder) => path && isWithin(folder, path)).sort();
    if (!path || !root) return [];

    const folders = [...ancestors(path), ...(inspect(path)?.isDirectory() ? [path] : [])];
    const files: FolderFile[] = [];
    for (const folder of folders.filter((above) => isWithin(root, above))) {
      // A package's instructions are for its own authors.
      if (folder.includes("/node_modules", root.length)) break;

      if (!this.#found.has(folder)) {
        const read = resources.declines(folder) ? undefined : await readInstructionsIn([folder], root, boundary);
        for (const message of read?.warnings ?? []) run.warn({ layer: "config", code: "INSTRUCTIONS", message });
        const found = (read?.files ?? []).map((file) => ({ ...file, folder, digest: hash("sha256", file.content) }));
        this.#found.set(folder, found);
      }
      files.push(...(this.#found.get(folder) ?? []));
    }
    return files;
  }
}

function succeededCalls(messages: AgentMessage[]): ToolCall[] {
  const [reply, ...rest] = messages.slice(messages.findLastIndex(({ role }) => role === "assistant"));
  const succeeded = rest.flatMap((result) =>
    result.role === "toolResult" && !result.isError ? result.toolCallId : [],
  );
  return reply?.role === "assistant" ? callsIn(reply).filter(({ id }) => succeeded.includes(id)) : [];
}

/** Those that may lie below the workspace's own folder. */
function pathsIn({ name, arguments: { path, command } }: ToolCall): string[] {
  if (name === "bash") return (String(command).match(PATH_IN_COMMAND) ?? []).slice(0, MOST_PATHS_A_COMMAND);
  const isFile = name === "read" || name === "write" || name === "edit";
  return typeof path === "string" && (!isFile || /[/\\]/.test(path)) ? [path] : [];
}

/** The latest digest of each path. */
function toldIn(messages: AgentMessage[]): Map<string, unknown> {
  const details = messages.flatMap((message) =>
    message.role === "custom" && message.customType === CUSTOM_TYPE ? Object(message.details) : [],
  );
  return new Map(details.map(({ path, digest }) => [String(path), digest]));
}

/** The short files stay whole, and the long ones share what those leave. */
export function withinWindow(files: Files, window: number, warn: (message: Text) => void): Files {
  const sizes = files.map(({ content }) => estimateText(content));
  let room = window * SHARE;
  let share = room;
  for (const [index, size] of sizes.toSorted((one, other) => one - other).entries()) {
    share = room / (sizes.length - index);
    if (size > share) break;
    room -= size;
  }

  return files.map(({ path, content }, index) => {
    if ((sizes[index] ?? 0) <= share) return { path, content };

    warn(say("agents.longInstructions", { path, window }));
    const start = content.slice(0, lengthWithin(content, share)).toWellFormed();
    return { path, content: `${start}\n[The file goes on. Read the rest of it.]` };
  });
}
