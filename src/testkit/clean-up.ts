import { existsSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { App } from "./app.ts";
import { isAlive, type ProcessInfo, processesUsing } from "./processes.ts";
import { waitFor } from "./wait.ts";

const EXIT_LIMIT_MS = 5000;

/** Ends and removes all that a test made. Every step runs, and any that fails then fails the test. */
export async function cleanUp(app: App): Promise<void> {
  const steps = [
    () => Promise.all(app.sockets.map((socket) => socket.drop())),
    () => checkServerDidNotCrash(app),
    () => endCommands(app),
    () => deleteConversations(app),
    () => app.stop(),
    () => checkProcessesHaveGone(app),
    () => app.model.close(),
    () => rmSync(app.root, { recursive: true, force: true, maxRetries: 3 }),
  ];

  for (const command of app.commands) command.descendants();
  const errors: unknown[] = [];
  for (const step of steps) {
    try {
      await step();
    } catch (error) {
      errors.push(error);
    }
  }

  if (existsSync(app.root)) errors.push(new Error(`${app.root} is left`));
  if (errors.length > 0) throw new AggregateError(errors, `Clean-up failed: ${errors.join("; ")}`);
}

/** Otherwise a test sees only that its request failed. */
function checkServerDidNotCrash({ server }: App): void {
  if (server?.result?.code === 1) throw new Error(`The server crashed: ${server.stderr}`);
}

async function endCommands({ commands, server }: App): Promise<void> {
  await Promise.all(commands.filter((command) => command !== server).map((command) => command.kill()));
}

/** Through the product, so only where a server is running. */
async function deleteConversations(app: App): Promise<void> {
  if (!app.server || app.server.result) return;

  for (const { id, extra } of await app.api.listConversations()) {
    if (extra.draft) await app.api.discardDraft({ params: { conversationId: id } });
    await app.api.deleteConversation({ params: { conversationId: id } });
  }

  const folder = join(app.home, "conversations");
  const left = [
    ...app.sql("SELECT id FROM conversations UNION ALL SELECT id FROM messages").map(({ id }) => id),
    ...(existsSync(folder) ? readdirSync(folder) : []),
  ];
  if (left.length > 0) throw new Error(`Deleting the conversations left rows or folders: ${left.join(", ")}`);
}

async function checkProcessesHaveGone({ commands, root }: App): Promise<void> {
  const seen = commands.flatMap((command) => command.seen);
  const findLeft = (): ProcessInfo[] => [...seen.filter(isAlive), ...processesUsing(root)];
  const describe = (): string => `processes to end: ${findLeft().map(({ pid, args }) => `${pid} ${args.join(" ")}`)}`;

  try {
    await waitFor(describe, () => findLeft().length === 0, EXIT_LIMIT_MS);
  } catch (error) {
    for (const left of findLeft()) if (isAlive(left)) process.kill(left.pid, "SIGKILL");
    throw error;
  }
}
