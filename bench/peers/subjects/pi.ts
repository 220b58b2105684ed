import { readFileSync } from "node:fs";
import { join } from "node:path";
import { bash, read } from "../../../src/testkit/model-server/script.ts";
import { Turns } from "../client.ts";
import { install } from "../install.ts";
import type { Program } from "../program.ts";
import { MODEL, type Site } from "../site.ts";
import type { Conversation, Service, Subject } from "../subject.ts";

export const RELEASE = { name: "@earendil-works/pi-coding-agent", version: "1.10.0" };
export const OFFLINE = { PI_OFFLINE: "1", PI_SKIP_VERSION_CHECK: "1", PI_TELEMETRY: "0" };

/** Pi has no server. Its RPC mode holds one conversation, so each further one is another process. */
export async function setUpPi(site: Site): Promise<Subject> {
  const script = join(await install(RELEASE), "dist/bundle/cli.js");
  const local = { api: "openai-completions", baseUrl: site.model.baseUrl, apiKey: "none", models: [{ id: MODEL }] };
  site.configure({
    ".pi/agent/models.json": JSON.stringify({ providers: { local } }),
    ".pi/agent/settings.json": JSON.stringify({ defaultProvider: "local", defaultModel: MODEL }),
  });
  const start = (...args: string[]): Program => site.start([process.execPath, script, ...args], OFFLINE);

  async function open(): Promise<Conversation> {
    const program = start("--mode", "rpc");
    const send = (command: object): boolean => program.child.stdin.write(`${JSON.stringify(command)}\n`);
    send({ type: "get_state" });
    const { sessionFile } = JSON.parse(await program.printed(/.+"get_state".+/)).data;

    const turns = new Turns();
    program.lines.on("line", (line) => {
      const { type, assistantMessageEvent: update } = JSON.parse(line);
      if (update?.type === "text_delta") turns.hear(update.delta);
      if (type === "agent_settled") turns.end();
    });
    return {
      prompt: (message) => turns.take(() => send({ type: "prompt", message })),
      stored: () => readFileSync(sessionFile, "utf8"),
    };
  }

  async function serve(): Promise<Service> {
    const unused = [await open()];
    return { open: async () => unused.pop() ?? open() };
  }

  return { version: RELEASE.version, read, shell: bash, runOnce: (prompt) => start("-p", prompt), serve };
}
