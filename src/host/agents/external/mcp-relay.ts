import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { createServer, type Socket } from "node:net";
import { join } from "node:path";
import type { McpServerStdio } from "@agentclientprotocol/sdk";
import { z } from "zod";
import { messageOf } from "../../../protocol/failure.ts";
import { readRecords } from "../../../protocol/pipe/records.ts";
import { quoteWords } from "../../../protocol/shell-words.ts";
import { listen } from "../../base/listen.ts";
import { keepView } from "../../base/view.ts";
import type { ToolSource } from "../../broker/catalogue.ts";
import { systemProgram } from "../../sandbox/programs.ts";
import { schemaOf, type Tool, type ToolReply } from "../../tools/tool.ts";

const MAX_MESSAGE_BYTES = 32 * 2 ** 20;
const NO_SUCH_METHOD = -32_601;
/** Newest first. Listing and calling tools is the same in all of them. */
const REVISIONS = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];

/** The first line of a connection. The agent's own messages follow. */
const Greeting = z.object({ token: z.string(), server: z.string() });
const Request = z.object({
  id: z.union([z.string(), z.number()]),
  method: z.string(),
  params: z.looseObject({}).nullish(),
});

/**
 * Stands in for the person's MCP servers, and serves some of Belay's own tools. The agent starts a script in place of each, which leads to the host. So Belay
 * keeps the keys, each server keeps its own sandbox, and no call gets past the broker.
 */
export class McpRelay {
  /** Those of the latest run. */
  sources: ToolSource[] = [];
  /** Rejects if the call may not be made. */
  call: (tool: Tool, args: Record<string, unknown>) => Promise<ToolReply> = () =>
    Promise.reject(new Error("Not ready."));
  /** As in a URL. */
  host = "";
  readonly #token = randomBytes(32).toString("hex");
  readonly #server = createServer(keepView((socket) => void this.#converse(socket).catch(() => socket.destroy())));
  readonly #sockets = new Set<Socket>();
  readonly #bash: string;
  readonly #script: string;

  private constructor(folder: string, env: NodeJS.ProcessEnv) {
    this.#bash = systemProgram("bash", env);
    this.#script = join(folder, "mcp");
  }

  /** `folder` is read-only for the agent. The script is put there. */
  static async open(folder: string, env: NodeJS.ProcessEnv): Promise<McpRelay> {
    const relay = new McpRelay(folder, env);
    const port = await listen(relay.#server, "127.0.0.1", {});
    relay.host = `127.0.0.1:${port}`;

    const cat = quoteWords([systemProgram("cat", env)]);
    const lines = [
      `exec 3<>/dev/tcp/127.0.0.1/${port} || exit`,
      `printf '{"token":"%s","server":"%s"}\\n' ${relay.#token} "$1" >&3`,
      `${cat} <&3 &`,
      "trap 'kill $!' EXIT",
      `${cat} >&3`,
    ];
    writeFileSync(relay.#script, `${lines.join("\n")}\n`, { mode: 0o600 });
    return relay;
  }

  /** What the agent is told to start. */
  entries(): McpServerStdio[] {
    return this.sources.map((source) => {
      const name = serverName(source);
      return { name, command: this.#bash, args: ["--norc", this.#script, name], env: [] };
    });
  }

  find(name: string): Tool | undefined {
    return this.sources.flatMap(({ prefix, tools }) =>
      tools.filter((tool) => prefix + listedName(prefix, tool) === name),
    )[0];
  }

  close(): void {
    this.#server.close();
    for (const socket of this.#sockets) socket.destroy();
  }

  async #converse(socket: Socket): Promise<void> {
    this.#sockets.add(socket);
    socket.on("error", () => {}).once("close", () => this.#sockets.delete(socket));

    let server: string | undefined;
    for await (const record of readRecords(socket, MAX_MESSAGE_BYTES)) {
      if (record.kind === "bad") throw new Error(record.problem);
      if (server === undefined) {
        const greeting = Greeting.parse(record.value);
        if (greeting.token !== this.#token) throw new Error("Wrong token.");
        server = greeting.server;
        continue;
      }

      // A notification wants no answer.
      const request = Request.safeParse(record.value).data;
      if (!request) continue;
      void this.#answer(server, request).then((result) => {
        const answer = result ? { result } : { error: { code: NO_SUCH_METHOD, message: "Belay serves only tools." } };
        socket.write(`${JSON.stringify({ jsonrpc: "2.0", id: request.id, ...answer })}\n`);
      });
    }
  }

  async #answer(server: string, { method, params }: z.infer<typeof Request>): Promise<object | undefined> {
    const source = this.sources.find((each) => serverName(each) === server);
    switch (method) {
      case "initialize": {
        const protocolVersion = REVISIONS.find((known) => known === params?.protocolVersion) ?? REVISIONS[0];
        return { protocolVersion, capabilities: { tools: {} }, serverInfo: { name: server, version: "1" } };
      }
      case "ping":
        return {};
      case "tools/list":
        return { tools: source ? listTools(source) : [] };
      case "tools/call":
        try {
          const tool = source?.tools.find((one) => listedName(source.prefix, one) === params?.name);
          if (!tool) throw new Error(`${server} has no such tool.`);
          return await this.call(tool, z.record(z.string(), z.unknown()).parse(params?.arguments ?? {}));
        } catch (error) {
          return { content: [{ type: "text", text: messageOf(error) }], isError: true };
        }
      default:
        return undefined;
    }
  }
}

/** With no hints, since one makes some agents call a tool before they have asked. Belay weighs those itself. */
export function listTools({ prefix, tools }: ToolSource): object[] {
  return tools.map((tool) => ({
    name: listedName(prefix, tool),
    description: tool.description,
    inputSchema: schemaOf(tool),
  }));
}

function listedName(prefix: string, { name }: Tool): string {
  return name.startsWith(prefix) ? name.slice(prefix.length) : name;
}

/** From this an agent makes the same names as Belay does. */
export function serverName({ prefix }: ToolSource): string {
  return prefix.slice("mcp__".length, -"__".length);
}
