import { type Command, InvalidArgumentError, Option } from "commander";
import type { Build } from "../command.ts";
import type { ReportFlags } from "../evals/present.ts";
import type { EvalFlags } from "../evals/run.ts";

const PATH_HELP = "a task file, or a folder of them (default: ./evals, or else the tasks that come with Belay)";
const EXIT_HELP = "Exit codes: 0 passed, 1 failed or regressed, 2 bad usage or task file, 130 interrupted.";

export function define(command: Command, build: Build): void {
  command
    .description("measure an agent, a model or a skill on golden tasks")
    .addHelpText("after", () => `\n${run.helpInformation()}\n${EXIT_HELP}`);

  const run: Command = addReportOptions(command.command("run", { isDefault: true }))
    .description("run tasks; an interrupted run resumes when it is started again")
    .argument("[path]", PATH_HELP)
    .option("--agent <id>", "the agent (default: builtin)")
    .option("--next-agent <id>", "the agent of a task's second conversation (default: the same)")
    .option("--model <route/model>", "the model (default: defaultModel in config.json)")
    .option("--grader <route/model>", "the model that grades rubrics (default: none are graded)")
    .addOption(
      new Option("--scripted <run>", "play each task's own script, with no model and no key")
        .choices(["good", "bad"])
        .conflicts(["agent", "model", "grader", "smoke"]),
    )
    .option("--smoke", "run the small smoke suite, if a model is set up")
    .option("--skill <name|folder>", "only the tasks that cover this skill; a folder replaces the installed one")
    .option("--repeat <n>", "trials of each task", countUpTo(1000), 1)
    .option("--concurrency <n>", "trials at a time", countUpTo(32), 2)
    .option("--shard <i/n>", "only this part of the trials, such as 2/4", parseShard)
    .option("--network", "let the agent's commands use the network")
    .option("--fresh", "start over, where an interrupted run would resume")
    .addHelpText("after", `\n${EXIT_HELP}`)
    .action(async (path: string | undefined, flags: EvalFlags) =>
      (await import("../evals/run.ts")).run(path, flags, build),
    );

  command
    .command("list")
    .description("check task files, and list them")
    .argument("[path]", PATH_HELP)
    .option("--skill <name|folder>", "only the tasks that cover this skill")
    .option("--json", "print one JSON list")
    .action(async (path: string | undefined, flags) => (await import("../evals/choose.ts")).list(path, flags, build));

  addReportOptions(command.command("report"))
    .description("merge shards, or compare a finished run with a baseline")
    .argument("<runs...>", "each a report.json, or its folder")
    .action(async (runs: string[], flags: ReportFlags) => (await import("../evals/present.ts")).report(runs, flags));

  command
    .command("save")
    .description("save a conversation as a task, with its workspace as it was before")
    .argument("<conversation>", "its id, or the start of it")
    .argument("<file>", "such as evals/my-task.yaml")
    .action(async (id: string, file: string) => (await import("../evals/save.ts")).save(id, file, build));
}

function addReportOptions(command: Command): Command {
  return command
    .option("--baseline <run>", "an earlier report.json or its folder; only a regression or a forbidden action fails")
    .option(
      "--out <dir>",
      "the folder for report.json, junit.xml and report.html (default: a new folder in Belay's home)",
    )
    .option("--json", "print the report instead of the tables");
}

function countUpTo(most: number): (text: string) => number {
  return (text) => {
    const count = Number(text);
    if (!Number.isInteger(count) || count < 1 || count > most) throw new InvalidArgumentError(`Use 1 to ${most}.`);
    return count;
  };
}

function parseShard(text: string): EvalFlags["shard"] {
  const [, index = 0, of = 0] = /^(\d{1,4})\/(\d{1,4})$/.exec(text.trim())?.map(Number) ?? [];
  if (index < 1 || index > of) throw new InvalidArgumentError("Write the second of four parts as 2/4.");
  return { index, of };
}
