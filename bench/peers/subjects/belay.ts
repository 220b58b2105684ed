import { once } from "node:events";
import { cpSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { WebSocket } from "ws";
import { root } from "../../../scripts/build/files.js";
import type { Status } from "../../../src/protocol/api.ts";
import { type ServerFrame, SOCKET_PATH } from "../../../src/protocol/socket.ts";
import { writeFiles } from "../../../src/testkit/folders.ts";
import { bash, read } from "../../../src/testkit/model-server/script.ts";
import { ask, Turns } from "../client.ts";
import type { Program } from "../program.ts";
import { MODEL, type Site } from "../site.ts";
import type { Conversation, Service, Subject } from "../subject.ts";

/** The package, through its launcher, with every default. The mode that asks nothing keeps the sandbox and the records. */
export async function setUpBelay(site: Site): Promise<Subject> {
  const { home, workspace } = site.folders;
  const { version, script } = installBuild(join(site.folders.root, "package"));
  const local = { api: "openai-completions", baseUrl: site.model.baseUrl, models: [{ id: MODEL }] };
  writeFiles(home, { "config.json": JSON.stringify({ routes: { local } }) });

  const env = { BELAY_HOME: home, BELAY_BWRAP: process.env.BELAY_BWRAP };
  const start = (...args: string[]): Program => site.start([process.execPath, script, ...args], env);

  async function serve(): Promise<Service> {
    const { origin, searchParams } = new URL(await start("serve", "--no-open").printed(/^http.+/));
    const token = searchParams.get("token");
    const api = <Reply>(path: string, body?: unknown): Promise<Reply> =>
      ask(`${origin}/api/${path}`, body, { authorization: `Bearer ${token}` });
    await api("conversations");

    async function open(): Promise<Conversation> {
      const { sandbox } = await api<Status>("status");
      if (sandbox.kind === "none") throw new Error(`Belay has no sandbox here: ${sandbox.reason}`);

      const { id } = await api<{ id: string }>("conversations", { workspace, mode: "yolo" });
      const turns = new Turns();
      const socket = new WebSocket(`${origin}${SOCKET_PATH}?token=${token}&window=${crypto.randomUUID()}`);
      socket.on("message", (data) => hear(JSON.parse(data.toString()), turns));
      await once(socket, "open");
      socket.send(JSON.stringify({ kind: "follow", conversationId: id, afterSeq: 0 }));

      return {
        prompt: (text) => turns.take(() => api(`conversations/${id}/messages`, { text })),
        stored() {
          using database = new DatabaseSync(join(home, "belay.db"), { readOnly: true });
          return JSON.stringify(database.prepare("SELECT content FROM messages WHERE conversation_id = ?").all(id));
        },
      };
    }
    return { open };
  }

  return { version, read, shell: bash, runOnce: (prompt) => start("run", prompt), serve };
}

/** Only the files that are published, since the launcher of a checkout also looks at whether its build is stale. */
export function installBuild(folder: string): { version: string; script: string } {
  const { version, files, bin } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
  for (const path of ["package.json", ...files]) cpSync(join(root, path), join(folder, path), { recursive: true });
  symlinkSync(join(root, "node_modules"), join(folder, "node_modules"));
  return { version, script: join(folder, bin.belay) };
}

function hear(frame: ServerFrame, turns: Turns): void {
  const news = frame.kind === "event" ? frame.event : frame;
  if ("offset" in news) turns.hear(news.text, news.offset);
  if (frame.kind !== "event") return;

  const { event } = frame;
  if (event.type === "message.added" && event.position === "left" && event.body.type === "text") {
    turns.hear(event.body.content.content);
  }
  if (event.type === "run.ended") turns.end();
}
