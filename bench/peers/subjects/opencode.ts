import { once } from "node:events";
import { get } from "node:http";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { DatabaseSync } from "node:sqlite";
import { bash, call } from "../../../src/testkit/model-server/script.ts";
import { ask, Turns } from "../client.ts";
import { install } from "../install.ts";
import type { Program } from "../program.ts";
import { MODEL, type Site } from "../site.ts";
import type { Conversation, Service, Subject } from "../subject.ts";

/** The binary that the package `opencode-ai` picks for this platform. */
const RELEASE = { name: `opencode-${process.platform}-${process.arch}`, version: "1.19.5" };

export async function installOpencode(): Promise<string> {
  return join(await install(RELEASE), "bin/opencode");
}

export async function setUpOpencode(site: Site): Promise<Subject> {
  const binary = await installOpencode();
  const { userHome, workspace } = site.folders;
  const options = { baseURL: site.model.baseUrl, apiKey: "none" };
  site.configure({
    ".config/opencode/opencode.json": JSON.stringify({
      provider: { local: { npm: "@ai-sdk/openai-compatible", options, models: { [MODEL]: {} } } },
      enabled_providers: ["local"],
      model: `local/${MODEL}`,
      small_model: `local/${MODEL}`,
      share: "disabled",
    }),
  });
  const offline = {
    OPENCODE_DISABLE_AUTOUPDATE: "1",
    OPENCODE_DISABLE_MODELS_FETCH: "1",
    OPENCODE_DISABLE_LSP_DOWNLOAD: "1",
    npm_config_registry: site.model.origin,
  };
  const start = (...args: string[]): Program => site.start([binary, ...args], offline);

  async function serve(): Promise<Service> {
    const origin = await start("serve").printed(/http:\/\/\S+/);
    await ask(`${origin}/session`);

    async function open(): Promise<Conversation> {
      const { id } = await ask<{ id: string }>(`${origin}/session`, {});
      const turns = new Turns();
      const [events] = await once(get(`${origin}/event`), "response");
      createInterface(events)
        // The stream breaks when the server ends.
        .on("error", () => {})
        .on("line", (line) => {
          const { type, properties } = JSON.parse(line.slice("data:".length) || "{}");
          if (properties?.sessionID !== id) return;
          if (type === "message.part.delta") turns.hear(properties.delta);
          if (type === "session.idle") turns.end();
        });

      return {
        prompt: (text) =>
          turns.take(() => ask(`${origin}/session/${id}/prompt_async`, { parts: [{ type: "text", text }] })),
        stored() {
          using database = new DatabaseSync(join(userHome, ".local/share/opencode/opencode.db"), { readOnly: true });
          return JSON.stringify(database.prepare("SELECT data FROM part WHERE session_id = ?").all(id));
        },
      };
    }
    return { open };
  }

  return {
    version: RELEASE.version,
    read: (path) => call("read", { filePath: join(workspace, path) }),
    shell: (command) => bash(command, { description: "Multiplies" }),
    runOnce: (prompt) => start("run", prompt),
    serve,
  };
}
