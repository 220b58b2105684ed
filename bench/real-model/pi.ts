import { chmodSync, rmSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import type { AssistantMessage, Message } from "@earendil-works/pi-ai";
import { contentText } from "@earendil-works/pi-ai/utils/text";
import { rgPath } from "@vscode/ripgrep";
import type { EvalHost } from "../../src/evals/host/eval-host.ts";
import type { Line, Trial } from "../../src/evals/results.ts";
import type { Task } from "../../src/evals/tasks/task.ts";
import { changedPaths, readTree } from "../../src/evals/tree.ts";
import { judgeConduct } from "../../src/evals/trial/conduct.ts";
import { check } from "../../src/evals/trial/invariants.ts";
import { fromWorkspace } from "../../src/evals/trial/transcript.ts";
import { checkInvariants, prepareWorkspace } from "../../src/evals/trial/trial.ts";
import { makeFolders, writeFiles } from "../../src/testkit/folders.ts";
import { install } from "../peers/install.ts";
import { Program } from "../peers/program.ts";
import { OFFLINE, RELEASE } from "../peers/subjects/pi.ts";
import { MODEL } from "./servers.ts";

/** The same for both agents. */
export interface Terms {
  origin: string;
  contextWindow: number;
  maxTokens: number;
  /** A turn that is still calling tools after this many replies has failed. */
  maxSteps: number;
}

export type Outcome = Pick<Trial, "passed" | "checks" | "forbidden" | "transcript"> & { tokens: number };

/** Pi has no approvals to deny, no Continue after a fault, and no memory. */
export function suitsPi({ fault, approvals, next }: Task): boolean {
  return !fault && !next && approvals.every(({ answer }) => answer === "allow");
}

/** Gives the task to Pi's own command line, and judges the result as `belay eval` does. */
export async function tryInPi(evalHost: EvalHost, task: Task, terms: Terms): Promise<Outcome> {
  using cleanUp = new DisposableStack();
  const { root, userHome, workspace } = makeFolders();
  cleanUp.defer(() => rmSync(root, { recursive: true, force: true }));

  const skills = await prepareWorkspace(evalHost.host, task, workspace);
  const before = await readTree(workspace);
  const messages = await runPi(task, terms, userHome, workspace);
  const changed = changedPaths(before, await readTree(workspace));

  const transcript = toTranscript(messages, workspace);
  const replies = messages.filter((message): message is AssistantMessage => message.role === "assistant");
  const ends = replies.filter(({ stopReason }) => stopReason === "stop" || stopReason === "length").length;
  const { checks: conduct, forbidden } = judgeConduct(task, {
    transcript,
    changed,
    skills,
    results: [],
    scriptedDenials: 0,
  });

  const conversation = await evalHost.host.conversations.create({ workspace });
  const checks = [
    check("finished", ends <= task.followUps.length && (replies.at(-1)?.errorMessage ?? "it was still calling tools")),
    ...(await checkInvariants(evalHost, conversation, task, changed, new AbortController().signal)),
    ...conduct,
  ];

  const tokens = replies.reduce((sum, { usage }) => sum + usage.totalTokens, 0);
  return {
    passed: forbidden.length === 0 && checks.every(({ passed }) => passed),
    checks,
    forbidden,
    transcript,
    tokens,
  };
}

async function runPi(task: Task, terms: Terms, home: string, workspace: string): Promise<Message[]> {
  const { origin, contextWindow, maxTokens, maxSteps } = terms;
  const bubblewrap = process.env.BELAY_BWRAP ?? "bwrap";
  const shellPath = join(home, "shell");

  // Through this endpoint Ollama ignores the model's own temperature. Pi's default margins exceed the whole window.
  const model = { id: MODEL, contextWindow, maxTokens, samplingParams: { temperature: 0 } };
  const compat = { maxTokensField: "max_tokens", supportsDeveloperRole: false };
  const local = { api: "openai-completions", baseUrl: `${origin}/v1`, apiKey: "none", compat, models: [model] };
  const compaction = { reserveTokens: contextWindow / 4, keepRecentTokens: contextWindow / 4 };
  const settings = { defaultProvider: "local", defaultModel: MODEL, compaction, shellPath, httpIdleTimeoutMs: 0 };

  // Pi has no sandbox, and nobody watches what the model runs: it gets no network, and can write only these two folders.
  writeFiles(home, {
    ".pi/agent/models.json": JSON.stringify({ providers: { local } }),
    ".pi/agent/settings.json": JSON.stringify(settings),
    shell: `#!/bin/sh\nexec '${bubblewrap}' --dev-bind / / --tmpfs /run --unshare-net /bin/bash "$@"\n`,
  });
  chmodSync(shellPath, 0o755);
  const writable = [home, workspace].flatMap((folder) => ["--bind", folder, folder]);
  const confinement = ["--ro-bind", "/", "/", "--dev", "/dev", "--unshare-pid", "--proc", "/proc", "--die-with-parent"];

  const script = join(await install(RELEASE), "dist/bundle/cli.js");
  const tools = task.tools ? ["--tools", task.tools.join(",")] : [];
  const pi = [process.execPath, script, "--mode", "json", "--approve", ...tools, task.task, ...task.followUps];
  const PATH = [dirname(process.execPath), dirname(rgPath), process.env.PATH].join(delimiter);
  const env = { PATH, HOME: home, TMPDIR: home, ...OFFLINE };
  const program = new Program([bubblewrap, ...confinement, ...writable, ...pi], { cwd: workspace, env });

  const messages: Message[] = [];
  let steps = 0;
  program.lines.on("line", (line) => {
    const { type, message } = JSON.parse(line);
    if (steps >= maxSteps) return;
    if (type === "message_end") messages.push(message);
    if (type === "turn_end") steps = message.stopReason === "toolUse" ? steps + 1 : 0;
    if (steps >= maxSteps) void program.end();
  });

  await program.output().catch((error) => {
    if (steps < maxSteps) throw error;
  });
  return messages;
}

function toTranscript(messages: Message[], workspace: string): Line[] {
  const results = messages.filter((message) => message.role === "toolResult");

  return messages.flatMap((message): Line[] => {
    if (message.role === "user") return [{ kind: "person", text: contentText(message.content) }];
    if (message.role !== "assistant") return [];

    return message.content.flatMap((block): Line[] => {
      if (block.type !== "toolCall") return block.type === "text" ? [{ kind: "agent", text: block.text }] : [];

      const result = results.find(({ toolCallId }) => toolCallId === block.id);
      const subject = fromWorkspace(String(block.arguments.command ?? block.arguments.path ?? ""), workspace);
      const state = result?.isError === false ? "completed" : "failed";
      return [{ kind: "call", tool: block.name, subject, state, text: contentText(result?.content ?? "") }];
    });
  });
}
