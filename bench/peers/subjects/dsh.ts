import { once } from "node:events";
import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { constants, zstdDecompressSync } from "node:zlib";
import { WebSocket } from "ws";
import { stringify } from "yaml";
import { bash, call } from "../../../src/testkit/model-server/script.ts";
import { ask, Turns } from "../client.ts";
import { install, type Release } from "../install.ts";
import type { Program } from "../program.ts";
import { MODEL, type Site } from "../site.ts";
import type { Conversation, Service, Subject } from "../subject.ts";

const RELEASE: Release = {
  name: "@deepseek-ai/dsh",
  version: "0.1.0-rc.8",
  loosePeers: true,
  pins: {
    "@deepseek-ai/cordis": "4.0.1",
    "@deepseek-ai/cordis-plugin-group": "1.0.1",
    "@deepseek-ai/cordis-plugin-hmr": "1.0.16",
    "@deepseek-ai/cordis-plugin-include": "1.0.6",
    "@deepseek-ai/cordis-plugin-loader": "1.0.2",
    "@deepseek-ai/cordis-plugin-timer": "1.1.3",
  },
};

export async function setUpDsh(site: Site): Promise<Subject> {
  const script = join(await install(RELEASE), "lib/bin.js");
  const { baseUrl } = site.model;
  const local = { api: "openai-completions", baseURL: baseUrl, apiKeyEnv: "LOCAL_KEY", models: [{ id: MODEL }] };
  const settings = {
    "llm-pi-ai": { providers: { local } },
    "agent-default-model": { provider: "local", model: MODEL },
  };
  site.configure({ ".dsh/settings.yaml": stringify(settings) });

  const env = { DSH_TELEMETRY_DISABLED: "1", DEEPSEEK_BASE_URL: baseUrl, LOCAL_KEY: "none" };
  const start = (...args: string[]): Program => site.start([process.execPath, script, ...args], env);

  async function serve(): Promise<Service> {
    const origin = await start("web", "--no-open", "--port", "0").printed(/http:\/\/[\d.:]+/);

    async function request<Value>(method: string, payload: object): Promise<Value> {
      const message = { type: "client-request", rpcId: crypto.randomUUID(), method, payload };
      const { result } = await ask<{ result: { ok: boolean; value: Value } }>(`${origin}/api/${method}`, message);
      if (!result.ok) throw new Error(`${method} failed: ${JSON.stringify(result)}`);
      return result.value;
    }
    await request("session.list", {});

    async function open(): Promise<Conversation> {
      const { sessionId } = await request<{ sessionId: string }>("session.create", { cwd: site.folders.workspace });
      const turns = new Turns();
      const socket = new WebSocket(`${origin}/api/events.mux`);
      socket.on("message", (data) => {
        const { sessionId: about, event } = JSON.parse(data.toString()).payload;
        if (about !== sessionId) return;
        if (event?.data.chunk?.type === "text-delta") turns.hear(event.data.chunk.text);
        if (event?.type === "turn/end") turns.end();
      });
      await once(socket, "open");

      return {
        prompt: (text) =>
          turns.take(() => request("session.prompt", { sessionId, mode: "queue", content: [{ type: "text", text }] })),
        stored: () => globSync(`${site.folders.userHome}/.dsh/**/${sessionId}/*.zstd`).map(readFrames).join(""),
      };
    }
    return { open };
  }

  return {
    version: RELEASE.version,
    read: (path) => call("read", { file_path: path }),
    shell: (command) => bash(command, { description: "Multiplies" }),
    runOnce: (prompt) => start("--profile", "headless", prompt),
    serve,
  };
}

/** Its log is a row of Zstandard frames, of which Node reads one at a time. The last may be half written. */
function readFrames(file: string): string {
  let text = "";
  for (let rest = readFileSync(file); rest.length > 0; ) {
    const frame = zstdDecompressSync(rest, { info: true, finishFlush: constants.ZSTD_e_flush });
    const { buffer, engine } = frame as unknown as { buffer: Buffer; engine: { bytesWritten: number } };
    text += buffer;
    rest = rest.subarray(engine.bytesWritten);
  }
  return text;
}
