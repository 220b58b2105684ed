import { resolve } from "node:path";
import {
  type ReadTextFileRequest,
  type ReadTextFileResponse,
  RequestError,
  type WriteTextFileRequest,
} from "@agentclientprotocol/sdk";
import { z } from "zod";
import { decodeLossily } from "../../../base/text.ts";
import { planRead } from "../../../tools/files/reading.ts";
import { loadFile } from "../../../tools/files/save.ts";
import { flatten } from "../../../tools/files/text.ts";
import { type Tool, ToolError } from "../../../tools/tool.ts";
import type { AcpAgent } from "../agents.ts";
import type { AgentCall } from "./call.ts";
import type { Calls } from "./calls.ts";
import { diffsOf, pathsOf, showFile } from "./describe.ts";

/** Serves the agent's requests for files through the broker. */
export class Files {
  readonly #calls: Calls;
  readonly #agent: AcpAgent;

  constructor(calls: Calls, agent: AcpAgent) {
    this.#calls = calls;
    this.#agent = agent;
  }

  async read({ path, line, limit }: ReadTextFileRequest): Promise<ReadTextFileResponse> {
    let found: { text?: string } | undefined;
    const tool = wholeFileTool(path, this.#calls.workspace, (text) => {
      found = { text };
    });
    const request = { name: "read", args: {}, tool };

    // An edit begins with a look at its file, and its question can show the change only after that.
    const editing = this.#find(path, (call) => call.report.kind === "edit");
    if (editing && (await this.#calls.isOrdinary(request))) await this.#calls.runUnrecorded(request);
    if (!found)
      await this.#calls.serve(
        request,
        this.#find(path, (call) => call.report.kind === "read"),
      );

    if (found?.text === undefined) throw RequestError.resourceNotFound(path);
    const start = Math.max((line ?? 1) - 1, 0);
    const lines = found.text.split(/(?<=\n)/);
    return { content: lines.slice(start, limit ? start + limit : undefined).join("") };
  }

  async write({ path, content }: WriteTextFileRequest): Promise<void> {
    if (this.#agent.echoesWrites) return;

    const call = this.#find(
      path,
      (open) => open.report.kind === "edit" && !open.served.has(path) && shows(open, path, content),
    );
    call?.served.add(path);
    await this.#calls.serve({ name: "write", args: { path, content } }, call);
  }

  #find(path: string, matches: (call: AgentCall) => boolean): AgentCall | undefined {
    const { workspace } = this.#calls;
    const names = (call: AgentCall): boolean =>
      pathsOf(call.report).some((known) => resolve(workspace, known) === resolve(workspace, path));
    return this.#calls.find((call) => names(call) && matches(call));
  }
}

/** Whether the new text that a call shows for a file, if it shows any, is in what is to be written. */
function shows({ report }: AgentCall, path: string, content: string): boolean {
  return diffsOf(report).every((diff) => diff.path !== path || flatten(content).includes(flatten(diff.newText)));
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
