import { isAbsolute, resolve } from "node:path";
import { Argument, type Command, Option } from "commander";
import type { Host } from "../../host/host.ts";
import type { ConversationId } from "../../protocol/ids.ts";
import { NewGrant, type StoredGrant } from "../../protocol/permission.ts";
import { type Build, usageError, withHost } from "../command.ts";
import { findByPrefix, shortId } from "../conversations/find.ts";
import { type JsonFlag, printList } from "../routes/shared.ts";
import { findFolder } from "../run/begin.ts";
import { printNotice } from "../terminal/output.ts";
import { jsonLine, shorten } from "../terminal/text.ts";

interface Flags extends JsonFlag {
  cwd?: string;
  conversation?: string;
}

export function define(command: Command, build: Build): void {
  const run = (work: (host: Host) => unknown): Promise<void> =>
    withHost(build, { attended: false }, async (host) => void (await work(host)));
  const conversation = (meaning: string): Option => new Option("--conversation <id>", meaning).conflicts("cwd");

  command.description("list, add and revoke what is always allowed in a folder or a conversation");

  command
    .command("list", { isDefault: true })
    .description("list the grants in force")
    .option("--cwd <dir>", "only those for this folder")
    .addOption(conversation("only those that hold in this conversation"))
    .option("--json", "print one JSON list")
    .action((flags: Flags) => run((host) => list(host, flags)));

  command
    .command("add")
    .description("lend a host, a path or a variable, without waiting to be asked")
    .addArgument(new Argument("<kind>", "what to lend").choices(NewGrant.shape.kind.options))
    .argument("<value>", "the host, the path or the variable's name")
    .option("--cwd <dir>", "the folder that it is for (default: this one)")
    .addOption(conversation("for this conversation alone"))
    .option("--json", "print the grant")
    .action((kind: NewGrant["kind"], value: string, flags: Flags) => run((host) => add(host, kind, value, flags)));

  command
    .command("revoke")
    .description("take grants back, from the next call")
    .argument("<id...>", "as the list shows them")
    .action((typed: string[]) => run((host) => revoke(host, typed)));
}

function list(host: Host, flags: Flags): void {
  const { id, folder } = findPlace(host, flags);
  const isWanted = (grant: StoredGrant): boolean => !folder || grant.folder === folder || grant.conversationId === id;

  printList(host.grants.list().filter(isWanted), flags, "There are no grants.", {
    ID: ({ id }) => String(id),
    FOR: describeHolder,
    ALLOWS: ({ allows }) => allows,
  });
}

function findPlace(host: Host, { cwd, conversation }: Flags): { id?: ConversationId; folder?: string } {
  if (conversation === undefined) return cwd === undefined ? {} : { folder: findFolder(cwd, host) };
  const { id, extra } = findByPrefix(host, conversation);
  return { id, folder: extra.workspace };
}

async function add(host: Host, kind: NewGrant["kind"], typed: string, flags: Flags): Promise<void> {
  const isRelative = (kind === "read" || kind === "write") && !isAbsolute(typed) && !typed.startsWith("~");
  const value = isRelative && typed ? resolve(typed) : typed;
  const { id, folder } = findPlace(host, { cwd: ".", ...flags });
  const grant = await host.grants.add(id ? { kind, value, conversationId: id } : { kind, value, folder });

  if (flags.json) process.stdout.write(jsonLine(grant));
  else printNotice(`Grant ${grant.id} allows ${grant.allows}, for ${describeHolder(grant)}.`);
}

/** All or none. */
function revoke({ grants }: Host, typed: string[]): void {
  const all = grants.list();
  const chosen = [...new Set(typed)].map((id) => {
    const grant = all.find((known) => String(known.id) === id);
    if (!grant) throw usageError(`There is no grant ${id}.`, '"belay grants" lists the ids.');
    return grant;
  });

  for (const grant of chosen) {
    grants.revoke(grant.id);
    printNotice(`No longer allowed for ${describeHolder(grant)}: ${grant.allows}.`);
  }
}

function describeHolder({ folder, conversationId, conversationName }: StoredGrant): string {
  return folder ?? `conversation ${shortId(conversationId ?? "")} (${shorten(conversationName ?? "", 30)})`;
}
