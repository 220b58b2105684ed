import { realpathSync } from "node:fs";
import type { Command } from "commander";
import type { Mcp } from "../../host/addons/mcp/mcp.ts";
import type { Host } from "../../host/host.ts";
import { type Build, withHost } from "../command.ts";
import { type JsonFlag, printList } from "../routes/shared.ts";
import { printNotice } from "../terminal/output.ts";
import { exactLine, jsonLine } from "../terminal/text.ts";
import { noteWithheld, offerHere } from "../trust-notice.ts";

export function define(command: Command, build: Build): void {
  const withMcp = (work: (mcp: Mcp, workspace: string) => Promise<void>): Promise<void> =>
    withHost(build, { attended: false }, async ({ mcp }) => work(await mcp(), realpathSync(".")));

  command.description("list MCP servers, and sign in to them");
  command
    .command("list", { isDefault: true })
    .description("start your servers, and this folder's if it is trusted, and say how each is")
    .option("--json", "print one JSON list, with each server's tools")
    .action((flags: JsonFlag) => withHost(build, { attended: false }, (host) => list(host, flags)));

  command
    .command("login")
    .argument("<server>", "its name under mcpServers")
    .description("sign in with OAuth, in a browser on this machine")
    .option("--json", "print the address to open, then the result, as JSON lines")
    .action((name: string, flags: JsonFlag) => withMcp((mcp, workspace) => login(mcp, name, workspace, flags)));

  command
    .command("logout")
    .argument("<server>", "its name under mcpServers")
    .description("forget a server's tokens")
    .action(async (name: string) => {
      await withMcp((mcp, workspace) => mcp.signOut(name, workspace));
      printNotice(`Signed out of ${name}.`);
    });
}

async function list({ mcp, trust }: Host, flags: JsonFlag): Promise<void> {
  const servers = await (await mcp()).list({ workspace: process.cwd(), wait: true });
  printList(servers, flags, 'There are no MCP servers. Add "mcpServers" to config.json.', {
    SERVER: ({ name }) => name,
    STATE: ({ state }) => state.replace("_", " "),
    TOOLS: ({ tools }) => String(tools.length),
    PROMPTS: ({ prompts }) => String(prompts.length),
    FROM: (server) => (server.workspace ? "this folder" : "config.json"),
    PROBLEM: ({ error }) => error?.replace(/\s+/g, " "),
  });
  for (const { name, ignored } of servers) for (const note of ignored) printNotice(`${name}: ${note}`);
  noteWithheld(await offerHere(trust), "servers");
}

async function login(mcp: Mcp, name: string, workspace: string, { json }: JsonFlag): Promise<void> {
  const { url, finished } = await mcp.signIn(name, workspace);
  printNotice("Open this address in a browser on this machine:");
  process.stdout.write(json ? jsonLine({ name, url }) : `${exactLine(url)}\n`);

  await finished;
  if (json) process.stdout.write(jsonLine({ name, signedIn: true }));
  else printNotice(`Signed in to ${name}.`);
}
