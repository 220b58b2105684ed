import { type Command, Option } from "commander";
import { locateHome } from "../../host/base/home.ts";
import type { Host } from "../../host/host.ts";
import { releaseReserveIfFull } from "../../host/store/space.ts";
import { ExportFormat } from "../../protocol/library.ts";
import { withClient } from "../client/client.ts";
import { type Build, withHost } from "../command.ts";
import { change, move, remove } from "../conversations/changes.ts";
import { pickByPrefix } from "../conversations/find.ts";
import { list, listHosts, search, show } from "../conversations/listings.ts";
import { exportTo, importFrom } from "../conversations/transfer.ts";

const ID = "its id, or enough of the start to tell it from the others";

export function define(command: Command, build: Build): void {
  const hosted =
    <Args extends unknown[]>(work: (host: Host, ...args: Args) => void | Promise<void>) =>
    (...args: Args): Promise<void> =>
      withHost(build, { attended: false }, async (host) => work(host, ...args));
  const ofOne = (name: string, description: string): Command =>
    command.command(name).description(description).argument("<id>", ID);

  command.description("list, read, search, export, import and delete conversations");

  command
    .command("list", { isDefault: true })
    .description("list conversations, the pinned ones first and then the latest")
    .option("--cwd <dir>", "only those that work in this folder")
    .option("--archived", "the archived ones instead")
    .option("--json", "print one JSON list")
    .action(hosted(list));

  ofOne("show", "print its current branch")
    .option("--json", "print it as JSON, with all of its fields")
    .action(hosted(show));

  ofOne("hosts", "list the hosts that it has reached or was refused")
    .option("--json", "print one JSON list")
    .action(hosted(listHosts));

  command
    .command("search")
    .description("find text in names and messages")
    .argument("<words...>", "all must occur, in any order and letter case")
    .option("--conversation <id>", "only in this conversation")
    .option("--limit <n>", "how many messages, up to 200 (default: 30)")
    .option("--json", "print one JSON object")
    .action(hosted(search));

  ofOne("export", "print it as Markdown, or as a session that Pi can open")
    .addOption(
      new Option("--format <format>", "the format (default: markdown, or jsonl if the file's name ends so)").choices(
        ExportFormat.options,
      ),
    )
    .option("-o, --output <file>", "write a new file instead")
    .action(hosted(exportTo));

  command
    .command("import")
    .description("make a conversation of a session of Pi's, and print its id; nothing is run")
    .argument("<file>", "a .jsonl file, or - for stdin")
    .option("--cwd <dir>", "the folder to work in (default: the one that the file names)")
    .option("--json", "print the conversation and the notices")
    .action(hosted(importFrom));

  ofOne("stop", "stop its turn, or its wait for a model that cannot answer").action((typed: string) =>
    withClient(build, { attended: false }, async ({ api }) => {
      const { id } = pickByPrefix(await api.listConversations({ query: {} }), typed);
      await api.stopRun({ params: { conversationId: id } });
    }),
  );

  ofOne("rename", "give it another name")
    .argument("<name...>", "the new name")
    .action(hosted((host, id: string, words: string[]) => change(host, id, { name: words.join(" ") })));

  ofOne("move", "point it at its folder, after you moved or renamed that")
    .argument("<folder>", "where the folder is now")
    .option("--all", "also the other conversations of that folder")
    .action(hosted(move));

  for (const [name, description, wanted] of [
    ["pin", "keep it at the top of the list", { pinned: true }],
    ["unpin", "stop keeping it at the top", { pinned: false }],
    ["archive", "take it off the list; it is still searched", { archived: true }],
    ["unarchive", "put it back on the list", { archived: false }],
  ] as const) {
    ofOne(name, description).action(hosted((host, id: string) => change(host, id, wanted)));
  }

  command
    .command("delete")
    .description("delete them with their messages, uploads and checkpoints")
    .argument("<id...>", ID)
    .option("-y, --yes", "do not ask; a script needs it to delete the files in a conversation's own folder")
    // On a full disk, even opening the database takes the room that is held back.
    .hook("preAction", () => releaseReserveIfFull(locateHome(process.env)))
    .action(hosted(remove));
}
