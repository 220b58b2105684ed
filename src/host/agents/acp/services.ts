import { resolve } from "node:path";
import { StringDecoder } from "node:string_decoder";
import { isDeepStrictEqual } from "node:util";
import type * as acp from "@agentclientprotocol/sdk";
import { RequestError } from "@agentclientprotocol/sdk";
import { z } from "zod";
import { messageOf } from "../../../protocol/failure.ts";
import { say, worded } from "../../../protocol/phrases/say.ts";
import { quoteWords, toScript } from "../../../protocol/shell-words.ts";
import { asShown } from "../../../protocol/terminal-text.ts";
import { decodeLossily } from "../../base/text.ts";
import { Batch } from "../../broker/batch.ts";
import type { CallRequest } from "../../broker/broker.ts";
import { denialText } from "../../broker/wording.ts";
import type { Command, RunningCommand } from "../../sandbox/sandbox.ts";
import { bashTool } from "../../tools/bash/bash.ts";
import { planRead } from "../../tools/files/reading.ts";
import { loadFile } from "../../tools/files/save.ts";
import { flatten } from "../../tools/files/text.ts";
import { type Outcome, type Tool, ToolError, type ToolReply } from "../../tools/tool.ts";
import type { Grant } from "../external/call.ts";
import { commandOf, diffsOf, folderOf, inputOf, pathsOf, type Report, showFile } from "./reports.ts";
import type { AgentCall, Turn } from "./turn.ts";

const NO_CARD = worded({ allowed: false, by: "boundary", detail: say("approvals.noCard") });
const REFUSED = -32_603;
const MAX_OUTPUT_BYTES = 2 ** 20;
const TIMEOUT_SECONDS = 3600;
/** Agents set these for every command, and they change at most how it prints. */
const PLAIN_OUTPUT = /^(?:(?:GIT_)?PAGER=(?:cat)?|(?:TERM|NO_COLOR|CLAUDECODE|AGENT_SESSION_ID)=[\w-]*)$/;

interface Terminal {
  running: RunningCommand;
  /** Once all its output has come. */
  exited: Promise<number>;
  exitCode?: number;
  tail: Buffer;
  truncated: boolean;
}

type Named = { terminalId: string };
type OwnCall = Omit<CallRequest, "id">;

/** Serves the agent's requests for files, terminals and MCP tools, as calls of Belay's own tools. Terminals end with the turn. */
export class Services {
  readonly #turn: Turn;
  readonly #terminals = new Map<string, Terminal>();
  #closed = false;

  constructor(turn: Turn) {
    this.#turn = turn;
  }

  async readFile({ path, line, limit }: acp.ReadTextFileRequest): Promise<acp.ReadTextFileResponse> {
    let found: { text?: string } | undefined;
    const tool = wholeFileTool(path, this.#turn.workspace, (text) => {
      found = { text };
    });
    const request = { name: "read", args: {}, tool };

    // An edit begins with a look at its file, and its question can show the change only after that.
    const reading = this.#find("read", path);
    const isUnnamedEdit = ({ report }: AgentCall): boolean => report.kind === "edit" && pathsOf(report).length === 0;
    const editing = this.#find("edit", path) ?? (!reading && this.#turn.find(isUnnamedEdit));
    if (editing && (await this.#isOrdinary(request))) await this.#runUnrecorded(request);
    if (!found) await this.#serve(request, reading);

    if (found?.text === undefined) throw RequestError.resourceNotFound(path);
    const start = Math.max((line ?? 1) - 1, 0);
    const lines = found.text.split(/(?<=\n)/);
    return { content: lines.slice(start, limit ? start + limit : undefined).join("") };
  }

  async writeFile({ path, content }: acp.WriteTextFileRequest): Promise<void> {
    if (this.#turn.parts.agent.echoesWrites) return;

    const { workspace } = this.#turn;
    const call = this.#find(
      "edit",
      path,
      (open) => !open.served.has(path) && shows(open, resolve(workspace, path), content, workspace),
    );
    call?.served.add(path);
    await this.#serve({ name: "write", args: { path, content } }, call);
  }

  /** Answers once the command has started, which is after any approval. */
  async createTerminal(request: acp.CreateTerminalRequest): Promise<acp.CreateTerminalResponse> {
    const { sandbox, jobs } = this.#turn.parts;
    const terminalId = crypto.randomUUID();
    const started = Promise.withResolvers<void>();
    const limit = Math.min(request.outputByteLimit ?? MAX_OUTPUT_BYTES, MAX_OUTPUT_BYTES);

    const startCommand = async (command: Command): Promise<RunningCommand> => {
      const running = await sandbox.startCommand(command);
      this.#terminals.set(terminalId, watch(running, limit));
      if (this.#closed) running.stop();
      started.resolve();
      return running;
    };
    const tool = bashTool({ ...sandbox, startCommand }, jobs);

    const script = toScript([request.command, ...(request.args ?? [])]);
    const call = this.#turn.find(
      ({ served, report }) => served.size === 0 && commandOf(report) === script && this.#addsNothing(request, report),
    );
    call?.served.add(script);

    const args = { command: [...this.#preamble(request), script].join("\n"), timeout: TIMEOUT_SECONDS };
    await Promise.race([started.promise, this.#serve({ name: "bash", args, tool }, call)]);
    return { terminalId };
  }

  /** A permission covers one call, with the arguments that were shown, if the agent told any. Any other gets a card of its own. */
  async callTool(tool: Tool, args: Record<string, unknown>): Promise<ToolReply> {
    const isReported = (open: AgentCall): boolean =>
      open.served.size === 0 &&
      open.describe().name === tool.name &&
      [{}, args].some((told) => isDeepStrictEqual(inputOf(open.report), told));
    await this.#turn.awaitReport(() => this.#turn.find(isReported));
    if (this.#closed) throw new RequestError(REFUSED, "The turn has ended.");

    const call = this.#turn.find(isReported);
    call?.served.add(tool.name);
    return { content: await this.#serve({ name: tool.name, args, tool }, call), isError: false };
  }

  output(request: Named): acp.TerminalOutputResponse {
    const { tail, truncated, exitCode } = this.#get(request);
    // The cut may fall inside a character, and so may the end.
    const start = tail.findIndex((byte) => (byte & 0xc0) !== 0x80);
    const output = start < 0 ? "" : asShown(new StringDecoder().write(tail.subarray(start)));
    return { output, truncated, exitStatus: exitCode === undefined ? undefined : { exitCode } };
  }

  async waitForExit(request: Named): Promise<acp.WaitForTerminalExitResponse> {
    return { exitCode: await this.#get(request).exited };
  }

  async kill(request: Named): Promise<void> {
    await end(this.#get(request));
  }

  async close(): Promise<void> {
    this.#closed = true;
    await Promise.all(this.#terminals.values().map(end));
  }

  /**
   * Does one of Belay's own calls for the agent, and throws if it is refused. As a part of the agent's call `within`,
   * it shares that one's question, card and row in the ledger.
   */
  async #serve(request: OwnCall, within: AgentCall | undefined): Promise<ToolReply["content"]> {
    const call = { ...request, id: `${this.#turn.parts.agent.id}_${crypto.randomUUID()}` };
    if (!within) {
      const batch = new Batch(this.#turn.broker, [call], {
        ...this.#turn.replies.end("finish"),
        images: isMcp(request),
      });
      const { content, isError } = await batch.submit(0, call.args);
      if (isError) throw new RequestError(REFUSED, content.map((part) => ("text" in part ? part.text : "")).join(""));
      return content;
    }

    const permission = await within.permit();
    if (!permission.allowed) throw new RequestError(REFUSED, permission.reason);
    if (within.finished) throw new RequestError(REFUSED, "The call is over.");

    const work = this.#turn.run.track(this.#runUnrecorded(call, { ...permission, print: within.print.bind(within) }));
    if (request.name !== "read") within.waitFor(work);
    const { state, text, images = [] } = await work;
    if (state !== "completed") throw new RequestError(REFUSED, text);
    return [{ type: "text", text }, ...images.map((image) => ({ type: "image" as const, ...image }))];
  }

  /** Whether the policy sees nothing more in a call than its category. */
  async #isOrdinary(request: OwnCall): Promise<boolean> {
    const { ruling } = await this.#turn.broker.propose({ ...request, id: "" }, false);
    return ruling.kind === "allow" || (ruling.kind === "ask" && ruling.reasons.length === 0);
  }

  /** For what is covered by another call. The rules and the boundary are checked again, as they stand now. */
  async #runUnrecorded(request: OwnCall, grant?: Grant & { print(text: string): void }): Promise<Outcome> {
    try {
      const { id, print, ask } = grant ?? { id: crypto.randomUUID(), print() {}, ask: async () => NO_CARD };
      const { plan, ruling } = await this.#turn.broker.propose({ ...request, id }, isMcp(request));
      if (ruling.kind === "deny") return { state: "failed", text: denialText(ruling.decision) };

      const decided = grant?.needs.flatMap((need) => ("path" in need ? need.path : []));
      if (decided && plan.needs.some((need) => "path" in need && !decided.includes(need.path))) {
        const moved = `The permission was for ${decided.join(", ")}, but the path now leads to ${plan.target}.`;
        return { state: "failed", text: `${moved} Nothing was done.` };
      }
      return await (await plan.prepare()).run({ id, signal: this.#turn.run.signal, print, ask });
    } catch (error) {
      return { state: "failed", text: messageOf(error) };
    }
  }

  #find(kind: acp.ToolKind, path: string, matches = (_call: AgentCall): boolean => true): AgentCall | undefined {
    const { workspace } = this.#turn;
    const names = (call: AgentCall): boolean =>
      pathsOf(call.report).some((known) => resolve(workspace, known) === resolve(workspace, path));
    return this.#turn.find((call) => call.report.kind === kind && names(call) && matches(call));
  }

  /** A permission covers a command as it was shown. With another folder or more variables, it gets a card of its own. */
  #addsNothing({ cwd, env = [] }: acp.CreateTerminalRequest, report: Report): boolean {
    const { workspace } = this.#turn;
    const isAsShown = resolve(workspace, cwd ?? "") === folderOf(report, workspace);
    return isAsShown && env.every(({ name, value }) => PLAIN_OUTPUT.test(`${name}=${value}`));
  }

  /** The folder and the variables are a part of the command, so that the rules and the person see them. */
  #preamble({ cwd, env = [] }: acp.CreateTerminalRequest): string[] {
    const moves = cwd && cwd !== this.#turn.workspace ? [`${quoteWords(["cd", "--", cwd])} || exit`] : [];
    return [...moves, ...env.map(({ name, value }) => quoteWords(["export", `${name}=${value}`]))];
  }

  #get({ terminalId }: Named): Terminal {
    const terminal = this.#terminals.get(terminalId);
    if (terminal) return terminal;
    throw RequestError.invalidParams(undefined, "There is no such terminal. Terminals end with their turn.");
  }
}

/** Only such a result carries images. The agent knows whether its model can see them. */
function isMcp({ tool }: OwnCall): boolean {
  return tool?.category === "mcp";
}

function watch(running: RunningCommand, limit: number): Terminal {
  const drained = new Promise((resolve) => running.output.once("close", resolve));
  const exited = drained.then(async () => {
    terminal.exitCode = await running.ended;
    return terminal.exitCode;
  });
  const terminal: Terminal = { running, exited, tail: Buffer.alloc(0), truncated: false };

  // Paused, so that nothing flows before the tool listens too.
  running.output.pause().on("data", (chunk: Buffer) => {
    const whole = Buffer.concat([terminal.tail, chunk]);
    terminal.truncated ||= whole.length > limit;
    terminal.tail = whole.subarray(Math.max(whole.length - limit, 0));
  });
  return terminal;
}

async function end({ running, exited }: Terminal): Promise<void> {
  running.stop();
  await exited;
}

/** Whether the new text that a call shows for a file, if it shows any, is in what is to be written. */
function shows({ report }: AgentCall, path: string, content: string, workspace: string): boolean {
  return diffsOf(report).every(
    (diff) => resolve(workspace, diff.path) !== path || flatten(content).includes(flatten(diff.newText)),
  );
}

/** Unlike Belay's `read`, it gives the text whole and with no notes. `take` gets nothing for a file that does not exist. */
function wholeFileTool(typed: string, workspace: string, take: (text: string | undefined) => void): Tool {
  return {
    name: "read",
    category: "info",
    description: "",
    parameters: z.unknown(),
    describe: () => showFile(typed, workspace),
    plan: (_args, { boundary }) =>
      planRead(typed, boundary, async (path) => {
        const bytes = (await loadFile(path))?.bytes;
        const text = bytes && decodeLossily(bytes);
        if (text?.includes("\0")) throw new ToolError(`${showFile(typed, workspace)} is not UTF-8 or UTF-16 text.`);
        take(text);
        return { state: "completed", text: text ?? "[The file does not exist.]" };
      }),
  };
}
