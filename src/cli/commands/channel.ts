import { resolve } from "node:path";
import { Argument, type Command } from "commander";
import { explainIssues } from "../../host/base/config/mistakes.ts";
import { type ChannelInfo, ChannelType, isChat, NewChannel } from "../../protocol/channels.ts";
import { type Client, withClient } from "../client/client.ts";
import { type Build, usageError } from "../command.ts";
import { readKey } from "../routes/key.ts";
import { type JsonFlag, printList } from "../routes/shared.ts";
import { parseMode } from "../run/flags.ts";
import { printNotice } from "../terminal/output.ts";

interface AddFlags extends Pick<NewChannel, "url" | "tokenEnv" | "appTokenEnv" | "mode" | "assistant" | "replace"> {
  token?: boolean;
  cwd?: string;
}

export function define(command: Command, build: Build): void {
  const run = (work: (client: Client) => Promise<unknown>): Promise<void> =>
    withClient(build, { attended: false }, async (client) => void (await work(client)));

  command.description("get the inbox on your phone, by ntfy, Telegram, Slack or a webhook");

  command
    .command("list", { isDefault: true })
    .description("list the channels and how each is doing; tokens are never shown")
    .option("--json", "print one JSON list")
    .action((flags: JsonFlag) => run(async ({ api }) => list(await api.listChannels({}), flags)));

  command
    .command("add")
    .description("add a channel; a bot's token is typed unseen or piped in")
    .argument("<name>", "what to call it, such as phone")
    .addArgument(new Argument("<type>", "the service").choices(ChannelType.options))
    .option("--url <address>", "a webhook, an ntfy topic, or an ntfy server on which to make a private topic")
    .option("--token", "also read ntfy's access token, or the secret that signs a webhook")
    .option("--token-env <name>", "the variable that holds the token, in place of storing it")
    .option("--app-token-env <name>", "the variable that holds Slack's app-level token")
    .option("--cwd <dir>", "where work that is started from the chat runs (default: a folder of its own)")
    .option("--mode <mode>", "the mode of such work (default: defaultMode)", parseMode)
    .option("--assistant <name>", "the assistant that does it")
    .option("--replace", "replace the channel of this name, and keep its pairing")
    .action(async (name: string, type: ChannelType, flags: AddFlags) => {
      const channel = await readChannel(name, type, flags);
      await run((client) => add(client, channel));
    });

  command
    .command("pair")
    .description("make the code that pairs you with a Telegram or Slack bot")
    .argument("<name>", "the channel's name")
    .action((name: string) => run((client) => pair(client, name).then(() => remindOfServer(client))));

  command
    .command("test")
    .description("send a test message")
    .argument("<name>", "the channel's name")
    .action((channel: string) =>
      run(async (client) => {
        const { answers } = await client.api.testChannel({ params: { channel } });
        printNotice(answers ? "Sent. Approvals can be answered there." : "Sent. This channel carries notices only.");
        remindOfServer(client);
      }),
    );

  command
    .command("remove")
    .description("remove a channel, with its tokens and its pairing")
    .argument("<name>", "the channel's name")
    .action((channel: string) =>
      run(({ api }) => api.removeChannel({ params: { channel } }).then(() => printNotice("Removed."))),
    );
}

function list(channels: ChannelInfo[], flags: JsonFlag): void {
  printList(channels, flags, "There are no channels. Add one with: belay channel add phone ntfy", {
    NAME: ({ name }) => name,
    TYPE: ({ type }) => type,
    STATE: ({ state }) => state,
    TO: ({ pairedWith, url }) => pairedWith ?? url,
    WAITING: ({ waiting }) => (waiting > 0 ? String(waiting) : undefined),
    PROBLEM: ({ problem }) => problem,
  });
}

async function readChannel(name: string, type: ChannelType, { token, cwd, ...flags }: AddFlags): Promise<NewChannel> {
  const wanted = check({ ...flags, name, type, workspace: cwd && (cwd.startsWith("~") ? cwd : resolve(cwd)) });

  const prompts = Object.entries({
    token: !flags.tokenEnv && (token || isChat(type)) && (isChat(type) ? "The bot's token" : "The token"),
    appToken: !flags.appTokenEnv && type === "slack" && "The app-level token",
  }).flatMap(([key, prompt]) => (prompt ? [{ key, prompt }] : []));

  // Piped in, they come together, one a line.
  const piped = prompts.length > 0 && !process.stdin.isTTY ? (await readKey("")).trim().split(/\s+/) : undefined;
  if (piped && (piped.length !== prompts.length || !piped[0])) {
    throw usageError(
      `Expected ${prompts.map(({ prompt }) => prompt.toLowerCase()).join(", then ")} on standard input.`,
    );
  }

  const tokens: Record<string, string> = {};
  for (const { key, prompt } of prompts) tokens[key] = piped?.shift() ?? (await readKey(prompt));
  return check({ ...wanted, ...tokens });
}

function check(channel: NewChannel): NewChannel {
  const { data, error } = NewChannel.safeParse(channel, { reportInput: true });
  if (error) throw usageError(`${explainIssues(NewChannel, error.issues).message}.`);
  return data;
}

async function add(client: Client, body: NewChannel): Promise<void> {
  const { name, type, url, pairedWith, problem } = await client.api.addChannel({ body });
  printNotice(`The channel ${name} is added.`);
  if (problem) printNotice(problem);

  if (type === "ntfy") {
    printNotice("Subscribe to this topic in the ntfy app, and keep its address to yourself:");
    process.stdout.write(`${url}\n`);
  }
  if (isChat(type) && !pairedWith) await pair(client, name);
  else printNotice(`Try it with: belay channel test ${name}`);
  remindOfServer(client);
}

async function pair({ api }: Client, channel: string): Promise<void> {
  const { code, expiresAt } = await api.pairChannel({ params: { channel } });
  const minutes = Math.round((expiresAt - Date.now()) / 60_000);
  printNotice(`To pair, send this code to the bot in a direct message, within ${minutes} minutes:`);
  process.stdout.write(`${code}\n`);
}

function remindOfServer({ isServer }: Client): void {
  if (!isServer) printNotice("Channels work only while Belay's server runs. Start it with: belay serve");
}
