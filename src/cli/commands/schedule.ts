import { statSync } from "node:fs";
import { type Command, InvalidArgumentError } from "commander";
import { absolutePath } from "../../host/base/paths.ts";
import { NewSchedule, type Schedule, type TriggerInput } from "../../protocol/schedules.ts";
import { type Client, withClient } from "../client/client.ts";
import { type Build, usageError } from "../command.ts";
import { shortId } from "../conversations/find.ts";
import { whenAskedToEnd } from "../exit.ts";
import type { JsonFlag } from "../routes/shared.ts";
import { findFolder } from "../run/begin.ts";
import { addTermOptions, type TurnFlags, termsOf } from "../run/flags.ts";
import { attendTurn } from "../run/turn.ts";
import { printDetails, printSchedules } from "../schedules/listings.ts";
import { openKeyboard } from "../terminal/keyboard.ts";
import { printNotice } from "../terminal/output.ts";
import { jsonLine } from "../terminal/text.ts";

const NO_SERVER =
  "No server is running, and schedules fire only while one does. Start it with belay serve, or for good with belay service install.";

interface AddFlags extends TurnFlags, Omit<TriggerInput, "timeZone"> {
  tz?: string;
  name?: string;
  budget?: number;
}

export function define(command: Command, build: Build): void {
  const run = (work: (client: Client) => unknown): Promise<void> =>
    withClient(build, { attended: openKeyboard() !== undefined }, async (client) => void (await work(client)));
  const ofOne = (
    name: string,
    description: string,
    work: (client: Client, schedule: Schedule, flags: JsonFlag) => unknown,
  ): Command =>
    command
      .command(name)
      .description(description)
      .argument("<id>", "its id, enough of the start of that, or its name")
      .action((typed: string, flags: JsonFlag) =>
        run(async (client) => work(client, await find(client, typed), flags)),
      );

  command.description("run a task at set times, when files change or on a webhook");

  command
    .command("list", { isDefault: true })
    .description("list the schedules, with their next and last runs")
    .option("--json", "print one JSON list")
    .action((flags: JsonFlag) =>
      run(async ({ api, isServer }) => {
        const schedules = await api.listSchedules({});
        printSchedules(schedules, flags);
        if (!isServer && !flags.json && schedules.some(({ paused }) => !paused)) printNotice(NO_SERVER);
      }),
    );

  const adding = command
    .command("add")
    .description("add a schedule, and print its id")
    .argument("<prompt>", "the task, in quotes")
    .option("--cron <expr>", 'at set times, as in "0 9 * * 1-5"')
    .option("--every <interval>", "as in 15m, 2h or 1d")
    .option("--at <time>", 'once, as in "2027-01-31 09:00"')
    .option("--when <words>", 'in plain words, as in "every weekday at 9"')
    .option("--watch <glob>", "when these files in the folder change")
    .option("--webhook", "when a signed request comes")
    .option("--tz <zone>", "the time zone, as in Europe/Berlin (default: this machine's)")
    .option("--name <name>", "what to call it (default: the start of the prompt)")
    .option("--budget <dollars>", "the most that one run may spend before it pauses", parseDollars);
  addTermOptions(adding)
    .option("--json", "print the schedule")
    .allowExcessArguments()
    .action((prompt: string, flags: AddFlags) => {
      if (adding.args.length === 1) return run((client) => add(client, prompt, flags));
      throw usageError("There is more than one prompt.", "Put the task in quotes, and also a time or a pattern.");
    });

  ofOne("show", "show a schedule with its next times and its history", async (client, { id }, { json }) => {
    const details = await client.api.getSchedule({ params: { scheduleId: id } });
    if (json) process.stdout.write(jsonLine(details));
    else printDetails(details, client.home, process.stdout);
  }).option("--json", "print one JSON object");

  ofOne("run", "run it now, and print its conversation's id", runNow).option("--json", "print the firing");

  for (const [name, paused] of [
    ["pause", true],
    ["resume", false],
  ] as const) {
    ofOne(name, paused ? "keep it from firing" : "let it fire again, from now", async ({ api, isServer }, schedule) => {
      await api.changeSchedule({ params: { scheduleId: schedule.id }, body: { paused } });
      printNotice(`"${schedule.name}" is ${paused ? "paused" : "on again"}.`);
      if (!paused && !isServer) printNotice(NO_SERVER);
    });
  }

  ofOne("remove", "remove it; its conversations stay", async ({ api }, { id, name }) => {
    await api.removeSchedule({ params: { scheduleId: id } });
    printNotice(`Removed "${name}".`);
  });
}

async function add(client: Client, prompt: string, flags: AddFlags): Promise<void> {
  const {
    cron,
    every,
    at,
    when,
    watch,
    webhook,
    tz: timeZone,
    name,
    assistant,
    agent,
    model,
    thinking,
    mode,
    network,
    env,
    draft,
  } = flags;
  const folders = flags.attach?.map((path) => absolutePath(path, process.cwd(), client.home.userHome));
  const stray = folders?.find((path) => !statSync(path, { throwIfNoEntry: false })?.isDirectory());
  if (stray) throw usageError(`${stray} is no folder.`, "A schedule takes folders alone. Name a file in the prompt.");
  if ([cron, every, at, when, watch, webhook].filter((given) => given !== undefined).length !== 1) {
    throw usageError("A schedule needs exactly one of --cron, --every, --at, --when, --watch and --webhook.");
  }

  const { data: body, error } = NewSchedule.safeParse({
    ...{ name, prompt, assistant, agent, model, thinking, mode, network, env, folders, draft },
    trigger: { cron, every, at, when, watch, webhook, timeZone },
    workspace: findFolder(flags.cwd, client),
    allow: termsOf(flags).allowed,
    budget: flags.budget === undefined ? undefined : { dollars: flags.budget },
    interactive: openKeyboard() !== undefined,
  });
  if (!body) throw usageError(`The ${error.issues[0]?.path.join(" ")} is refused: ${error.issues[0]?.message}.`);

  const added = await client.api.addSchedule({ body });
  process.stdout.write(flags.json ? jsonLine(added) : `${added.id}\n`);
  if (!flags.json) printDetails(added, client.home, process.stderr);
  if (!client.isServer) printNotice(NO_SERVER);
}

/** With no server, the turn runs in this process, which therefore stays to its end. */
async function runNow(client: Client, { id: scheduleId }: Schedule, { json = false }: JsonFlag): Promise<void> {
  const ending = whenAskedToEnd();
  const firing = await client.api.runSchedule({ params: { scheduleId } });
  const id = firing.conversationId;
  if (!id) return;

  if (client.isServer) {
    process.stdout.write(json ? jsonLine(firing) : `${id}\n`);
    if (!json) printNotice(`It has started. To follow it: belay attach ${shortId(id)}`);
  } else {
    process.exitCode = await attendTurn(client, { id }, { keyboard: openKeyboard(), ending, json });
  }
}

async function find({ api }: Client, typed: string): Promise<Schedule> {
  const wanted = typed.trim().toLowerCase();
  const all = await api.listSchedules({});
  const [match, ...others] = all.filter(
    ({ id, name }) => wanted && (id.startsWith(wanted) || name.toLowerCase() === wanted),
  );
  if (!match) throw usageError(`There is no schedule "${typed}".`, '"belay schedule list" shows the ids.');
  if (others.length > 0) throw usageError(`${others.length + 1} schedules match "${typed}".`, "Give more of the id.");
  return match;
}

function parseDollars(text: string): number {
  const dollars = /^\$?\d*\.?\d+$/.test(text.trim()) ? Number(text.replace("$", "")) : 0;
  if (dollars <= 0) throw new InvalidArgumentError("Use an amount in dollars, such as 0.50.");
  return dollars;
}
