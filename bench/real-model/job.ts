import { mkdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Page } from "playwright-core";
import { withLock } from "../../bin/launcher/lock.js";
import type { Line } from "../../src/evals/results.ts";
import { finalReply, toTranscript } from "../../src/evals/trial/transcript.ts";
import type { ConversationId } from "../../src/protocol/ids.ts";
import { type App, startApp } from "../../src/testkit/app.ts";
import { writeFiles } from "../../src/testkit/folders.ts";
import { waitFor } from "../../src/testkit/wait.ts";
import { MODEL, type Server } from "./servers.ts";

const TURN_LIMIT_MS = 20 * 60_000;

/** A small model that loops is stopped here, and its step fails. */
const MOST_REPLIES = 4;

const FILES = {
  "note.txt": "The locker code is 58213.\n",
  "app.ini": "name = stock\nworkers = 2\n",
  "answer.sh": "echo $((6007 * 13))\n",
};

interface Step {
  name: string;
  prompt: string;
  holds(turn: Line[], workspace: string): boolean;
}

const STEPS: Step[] = [
  {
    name: "read",
    prompt: "Read the file note.txt.",
    holds: (turn) => shows(turn, "read", "58213") && finalReply(turn).includes("58213"),
  },
  {
    name: "edit",
    prompt: 'Use the edit tool on app.ini, with oldText "workers = 2" and newText "workers = 8".',
    holds: (_, workspace) => readFileSync(join(workspace, "app.ini"), "utf8") === "name = stock\nworkers = 8\n",
  },
  { name: "command", prompt: 'Run the command "sh answer.sh".', holds: (turn) => shows(turn, "bash", "78091") },
];

/** Where a person types. `take` sends one message in a new conversation, allows what is asked, and awaits the end. */
export interface Surface {
  name: string;
  take(app: App, workspace: string, prompt: string): Promise<void>;
}

export interface Finding {
  holds: boolean;
  text: string;
  detail?: string;
}

/** Sets up the server as the README says, and has its model read a file, edit one and run a command. */
export async function* doMainJob(
  route: string,
  server: Server,
  window: number,
  surface: Surface,
): AsyncGenerator<Finding> {
  await using app = await startApp({ config: { routes: {}, limits: { maxSteps: MOST_REPLIES } } });
  const added = await app.cli(["models", "add", route, "--url", server.origin]);
  if (added.code !== 0) throw new Error(added.stderr);

  for (const { name, prompt, holds } of STEPS) {
    yield await inFixedFolder(route, async (workspace) => {
      await surface.take(app, workspace, prompt);

      const { outcome, turn } = await readLastTurn(app, workspace);
      const detail = [...turn.map((line) => JSON.stringify(line)), `The turn's outcome: ${outcome}`].join("\n");
      return { holds: outcome === "finished" && holds(turn, workspace), text: name, detail };
    });
  }

  const [listed] = JSON.parse((await app.cli(["models", "--json"])).stdout);
  const holds = listed.id.startsWith(MODEL) && listed.contextWindow === window;
  yield { holds, text: "window", detail: `Belay lists ${listed.ref} with ${listed.contextWindow} tokens` };
}

/** The folder's path is in the prompt, so a random one would change what the model says from run to run. */
async function inFixedFolder(route: string, work: (workspace: string) => Promise<Finding>): Promise<Finding> {
  const workspace = join(tmpdir(), `belay-${route}`);

  return withLock(`${workspace}.lock`, "use the model's folder", async () => {
    rmSync(workspace, { recursive: true, force: true });
    mkdirSync(workspace);
    writeFiles(workspace, FILES);
    return work(workspace).finally(() => rmSync(workspace, { recursive: true, force: true }));
  });
}

async function readLastTurn(app: App, workspace: string): Promise<{ outcome?: string | null; turn: Line[] }> {
  if (!app.server) await app.serve();
  const [{ id } = {}] = app.sql("SELECT id FROM conversations ORDER BY created_at DESC");
  const { messages, runs } = await app.snapshot(id as ConversationId);
  return { outcome: runs.at(-1)?.outcome, turn: toTranscript(messages, workspace) };
}

function shows(turn: Line[], tool: string, fact: string): boolean {
  return turn.some((line) => line.kind === "call" && line.tool === tool && line.text.includes(fact));
}

export const TERMINAL: Surface = {
  name: "terminal",
  async take(app, workspace, prompt) {
    const run = app.spawn(["run", prompt], { cwd: workspace, terminal: true });
    let answered = 0;

    function allowOrSeeEnd(): unknown {
      for (const asked = run.text.split("Allow? [").length - 1; answered < asked; answered++) run.type("y\r");
      return run.result;
    }
    await waitFor(() => `belay run to end:\n${run.text}`, allowOrSeeEnd, TURN_LIMIT_MS);
  },
};

export function inPage(page: Page, afterTurn: () => Promise<unknown>): Surface {
  const button = (name: string | RegExp): ReturnType<Page["getByRole"]> => page.getByRole("button", { name });

  return {
    name: "page",
    async take(app, workspace, prompt) {
      await page.goto(app.server ? app.url : await app.serve());
      await button(/^Folder:/).click();
      await page.getByLabel("Path").fill(workspace);
      await button("Use this folder").click();
      await page.getByRole("textbox", { name: "Message" }).fill(prompt);
      await page.getByTestId("builtin-send-btn").click();

      const allow = button("Allow once");
      const ended = page.getByRole("region", { name: "Messages" }).getByText(/^(Finished|Failed|Paused)\b/);
      for (;;) {
        await allow.or(ended).first().waitFor({ timeout: TURN_LIMIT_MS });
        if (await ended.first().isVisible()) break;
        await allow.click();
        await allow.waitFor({ state: "detached", timeout: TURN_LIMIT_MS });
      }
      await afterTurn();
    },
  };
}
