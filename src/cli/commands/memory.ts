import { Argument, type Command } from "commander";
import { type Home, openHome } from "../../host/base/home.ts";
import { changeMemory, entryIn, findEntries, listMemories, readMemory } from "../../host/tools/memory/files.ts";
import { MemoryTarget } from "../../protocol/memory.ts";
import { usageError } from "../command.ts";
import type { JsonFlag } from "../routes/shared.ts";
import { findFolder } from "../run/begin.ts";
import { editFile } from "../terminal/editor.ts";
import { paint, printNotice } from "../terminal/output.ts";
import { exact, exactLine, jsonLine } from "../terminal/text.ts";

const CWD = ["--cwd <dir>", "the project's folder (default: this one)"] as const;

interface Flags extends JsonFlag {
  cwd?: string;
  all?: MemoryTarget;
}

export function define(command: Command): void {
  const target = (): Argument =>
    new Argument("[target]", "about you, or about this folder").choices(MemoryTarget.options);
  command.description("read and change what the agents remember about you and about a folder");

  command
    .command("list", { isDefault: true })
    .description("show both memories, and where their files are")
    .option(...CWD)
    .option("--json", "print one JSON list")
    .action(list);

  command
    .command("edit")
    .description("open a memory in your editor")
    .addArgument(target().default("user"))
    .option(...CWD)
    .action(edit);

  command
    .command("forget")
    .description("remove one entry")
    .argument("[words...]", "a part of the entry that no other has")
    .addOption(command.createOption("--all <target>", "empty that memory instead").choices(MemoryTarget.options))
    .option(...CWD)
    .action((words: string[], flags: Flags) => forget(words.join(" ").trim(), flags));
}

function locate({ cwd }: Flags): { home: Home; folder: string } {
  const home = openHome(process.env);
  return { home, folder: findFolder(cwd, { home }) };
}

function list(flags: Flags): void {
  const { home, folder } = locate(flags);
  const memories = listMemories(home, folder);
  if (flags.json) return void process.stdout.write(jsonLine(memories));

  const parts = memories.map(({ target, path, text, problem }) => {
    const heading = paint("bold", target === "user" ? "About you" : `About ${exactLine(folder)}`);
    const lines = [`${heading} ${paint("dim", `(${exactLine(path)})`)}`, exact(text), exactLine(problem ?? "")];
    return [...lines.filter(Boolean), ...(text || problem ? [] : ["Nothing yet."])].join("\n");
  });
  process.stdout.write(`${parts.join("\n\n")}\n`);
}

/** The file itself is edited, so nothing that was typed is lost to a limit. */
async function edit(target: MemoryTarget, flags: Flags): Promise<void> {
  const { home, folder } = locate(flags);
  const place = { target, folder };
  const before = readMemory(home, place);
  if (!before.bytes && !before.problem) await changeMemory(home, place, (text) => text);

  await editFile(before.path);
  const { problem } = readMemory(home, place);
  if (problem) throw usageError(problem, `To mend it: belay memory edit ${target}`);
}

async function forget(words: string, flags: Flags): Promise<void> {
  const { home, folder } = locate(flags);
  if (Boolean(words) === Boolean(flags.all))
    throw usageError("Give a part of the entry, or else --all user or --all project.");
  if (flags.all) {
    await changeMemory(home, { target: flags.all, folder }, () => "");
    return printNotice(`The ${flags.all} memory is empty.`);
  }

  const memories = listMemories(home, folder);
  const found = memories.flatMap(({ target, text }) => {
    const lines = text.split("\n");
    return findEntries(lines, words).map((at) => ({ target, entry: entryIn(lines[at] ?? "") }));
  });
  const entries = [...new Set(found.map(({ entry }) => entry))];
  if (entries.length === 0) {
    const problems = memories.flatMap(({ problem }) => problem ?? []).join(" ");
    throw usageError(`No entry holds "${words}".`, problems || '"belay memory list" shows them.');
  }
  if (entries.length > 1)
    throw usageError(`${entries.length} entries hold "${words}".`, "Give more of the one that you mean.");

  const without = (text: string): string =>
    text
      .split("\n")
      .filter((line) => entryIn(line) !== entries[0])
      .join("\n");
  for (const target of new Set(found.map((one) => one.target))) {
    await changeMemory(home, { target, folder }, without);
  }
  printNotice(`Forgot: ${entries[0]}`);
}
