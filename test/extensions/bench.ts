import { readFileSync } from "node:fs";
import { join } from "node:path";
import { writeFiles } from "../../src/testkit/folders.ts";

export const SAMPLE = readFileSync(new URL("../../samples/extensions/pins.ts", import.meta.url), "utf8");

/** An extension whose factory has this body. `tool` and `command` keep the tests short. */
export const extension = (body) => `
export default async function (pi) {
  const tool = (name, run) => pi.registerTool({
    name, label: name, description: name, parameters: { type: "object", properties: {} },
    execute: async (_id, _args, signal, _update, ctx) => ({ content: [{ type: "text", text: String(await run(ctx, signal)) }] }),
  });
  const command = (name, run) => pi.registerCommand(name, { handler: async (text, ctx) => ctx.ui.notify(String(await run(ctx, text))) });
  ${body}
}`;

export const LONG_OPTION = "Production, the one that customers use, with the switch between blue and green off";
export const ASKER = extension(`command("ask", async ({ ui }) =>
  JSON.stringify([await ui.select("Where?", ["No", "${LONG_OPTION}"]), await ui.editor("Edit", "one\\ntwo")]));
  command("peek", async ({ cwd }) => (await import("node:fs")).readFileSync(cwd + "/notes.txt"))`);

export const install = (app, files) => writeFiles(join(app.home, "extensions"), files);

export const notices = ({ messages }) =>
  messages.flatMap(({ type, content }) => (type === "notice" ? [content.content] : []));
export const calls = ({ messages }) => messages.flatMap(({ type, content }) => (type === "tool_group" ? content : []));

/** Sends a message, and gives the conversation once that turn has ended, with only that turn's messages. */
export async function turn(app, id, text) {
  await app.send(id, text);
  const snapshot = await app.waitForEnd(id);
  const start = snapshot.messages.findLastIndex(({ position }) => position === "right");
  return { ...snapshot, messages: snapshot.messages.slice(start) };
}

export const open = (app, options = {}) => app.start("", { message: undefined, mode: "yolo", ...options });
