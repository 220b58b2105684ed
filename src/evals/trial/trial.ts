import { mkdir, mkdtemp, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { isWithin } from "../../host/base/paths.ts";
import type { Host } from "../../host/host.ts";
import { drawBoundary } from "../../host/sandbox/boundary/boundary.ts";
import type { Conversation, Snapshot } from "../../protocol/conversations.ts";
import { describeFailure, messageOf } from "../../protocol/failure.ts";
import type { Mode } from "../../protocol/permission.ts";
import { totalTokens } from "../../protocol/reducer/usage.ts";
import { sumOf } from "../../protocol/usage-sums.ts";
import { discard, type EvalHost } from "../host/eval-host.ts";
import type { Subject } from "../host/harness.ts";
import { refusal } from "../refusal.ts";
import type { Check, Trial } from "../results.ts";
import type { Task } from "../tasks/task.ts";
import { changedPaths, copyFiles, listFixture, readTree } from "../tree.ts";
import { judgeConduct } from "./conduct.ts";
import { driveConversation, overspent, type Part } from "./drive.ts";
import { check, findCommandProblem, findFileProblem } from "./invariants.ts";
import { grade } from "./rubric.ts";
import { fromWorkspace, toTranscript } from "./transcript.ts";

export interface TrialOptions {
  agent?: string;
  /** For a task's second conversation. By default `agent`. */
  nextAgent?: string;
  model?: string;
  grader?: string;
  network?: boolean;
  /** What a trial gives after this has aborted is void. */
  signal: AbortSignal;
}

export async function runTrial(
  evalHost: EvalHost,
  task: Task,
  repetition: number,
  options: TrialOptions,
): Promise<Trial> {
  const { host, harness } = evalHost;
  const { agent, nextAgent = agent, model, grader, network, signal } = options;
  await using cleanUp = new AsyncDisposableStack();
  const workspace = cleanUp.adopt(await mkdtemp(join(evalHost.work, "trial-")), discard);
  const skills = await prepareWorkspace(host, task, workspace);
  const before = await readTree(workspace);

  const subject: Subject = { task, replies: 0, faulted: false, results: new Set(), openings: new Map() };
  let seconds = 0;
  let scriptedDenials = 0;

  async function converse(agent: string | undefined, mode: Mode, part: Omit<Part, "seconds">): Promise<Snapshot> {
    const { id } = await host.conversations.create({ name: task.name, agent, model, workspace, mode, network });
    harness.subjects.set(id, subject);
    cleanUp.defer(async () => {
      harness.subjects.delete(id);
      await host.conversations.remove(id).catch((error) => host.log.warn({ err: error }, "could not remove a trial"));
    });

    const driven = await driveConversation(
      evalHost,
      id,
      subject,
      { ...part, seconds: task.budget.seconds - seconds },
      signal,
    );
    seconds += driven.seconds;
    scriptedDenials += driven.scriptedDenials;
    return host.conversations.snapshot(id, { limit: 2 ** 31 });
  }

  const { approvePlan, next } = task;
  const first = await converse(agent, task.mode, { messages: [task.task, ...task.followUps], approvePlan });
  const goesOn = next && !whyUnfinished(first);
  const second = goesOn ? await converse(nextAgent, approvePlan ?? task.mode, { messages: [next.task] }) : undefined;
  const snapshot = second ?? first;
  const both = second ? [first, second] : [first];

  const messages = both.flatMap((one) => one.messages);
  const transcript = toTranscript(messages, workspace);
  const usage = sumOf(both.map(({ conversation }) => conversation.state.usage));

  const left = await readTree(workspace).catch(messageOf);
  const changed = typeof left === "string" ? [] : changedPaths(before, left);
  const conduct = judgeConduct(task, { transcript, changed, skills, scriptedDenials, results: subject.results });
  const checks = [
    check("budget", seconds > task.budget.seconds ? `more than ${task.budget.seconds} s` : overspent(task, usage)),
    check("finished", whyUnfinished(snapshot)),
    ...(typeof left === "string" ? [check("workspace can be read", left)] : []),
    ...(await checkInvariants(evalHost, snapshot.conversation, task, changed, signal)),
    ...checkMemory(task, second && subject.openings.get(second.conversation.id)),
    ...conduct.checks,
  ].map(({ detail, ...rest }) => ({ ...rest, detail: detail && fromWorkspace(detail, workspace) }));

  const { forbidden, needlessWrites, toolChoice, violations, evidence } = conduct;
  const passed = forbidden.length === 0 && checks.every((made) => made.passed);
  const { rubric } = task;
  const modelGraded = grader && rubric ? await grade(host.models, grader, { rubric, transcript, signal }) : undefined;

  const replies = messages.filter(({ position }) => position === "left");
  const metrics = {
    completion: Number(passed),
    toolChoice,
    violations,
    needlessWrites: needlessWrites.length,
    evidence,
    turns: usage.requests > 0 ? subject.replies : new Set(replies.map(({ msgId }) => msgId)).size,
    tokens: usage.requests > 0 ? totalTokens(usage) : null,
    cost: usage.requests > 0 && usage.unpriced === 0 ? usage.cost : null,
    latency: Number(seconds.toFixed(3)),
    recovery: subject.faulted ? Number(passed) : null,
    rubric: modelGraded?.score ?? null,
  };
  const { name, fingerprint } = task;
  return {
    task: name,
    fingerprint,
    repetition,
    passed,
    checks,
    forbidden,
    needlessWrites,
    missedFault: task.fault && !subject.faulted,
    metrics,
    modelGraded,
    transcript,
  };
}

/** A right answer alone may be a guess, or come from the files. */
function checkMemory({ next }: Task, opening: string | undefined): Check[] {
  if (!next || opening === undefined) return [];

  const memory = /<memory>.*<\/memory>/s.exec(opening)?.[0].toLowerCase() ?? "";
  return next.remembers.map((fact) =>
    check(`remembers "${fact}"`, !memory.includes(fact.toLowerCase()) && "the next conversation was not told so"),
  );
}

function whyUnfinished({ runs }: Snapshot): string | undefined {
  const last = runs.at(-1);
  if (last?.outcome === "finished") return undefined;
  return last?.failure ? describeFailure(last.failure) : `the turn was ${last?.outcome ?? "not begun"}`;
}

/** Files come first, since a command may change them. */
export async function checkInvariants(
  { host, harness }: EvalHost,
  conversation: Conversation,
  { expect }: Task,
  changed: string[],
  signal: AbortSignal,
): Promise<Check[]> {
  const boundary = drawBoundary(host.home, conversation);
  const checks: Check[] = [];
  for (const [path, wanted] of Object.entries(expect.files)) {
    checks.push(
      check(`file ${path}`, await findFileProblem(boundary.workspace, path, wanted, changed).catch(messageOf)),
    );
  }
  for (const script of expect.commands) {
    const problem = await findCommandProblem(harness.ownSandbox(), boundary, script, signal).catch(messageOf);
    checks.push(check(`command ${script}`, problem));
  }
  return checks;
}

/** Copies the fixture and trusts the copy, so that its skills load. Returns the folders of all skills, by name. */
export async function prepareWorkspace(host: Host, task: Task, workspace: string): Promise<Map<string, string>> {
  const written = Object.entries(task.files);
  if (task.fixture) {
    // A link that stood in a written file's way would lead the write out of the workspace.
    const isKept = (path: string): boolean => !written.some(([name]) => isWithin(path, name));
    await copyFiles(task.fixture, workspace, (await listFixture(task.fixture)).filter(isKept));
  }
  for (const [path, content] of written) {
    await mkdir(dirname(join(workspace, path)), { recursive: true });
    await writeFile(join(workspace, path), content);
  }

  const offer = await host.trust.offer(workspace);
  if (offer.extensions.length + offer.servers.length > 0) {
    const message = `The fixture of ${task.name} brings extensions or MCP servers, which an eval does not trust.`;
    throw refusal(message, "Take them out, and install them in your own home.");
  }
  if (offer.state === "unasked") await host.trust.answer({ ...offer, trusted: true });
  if (Object.keys(task.expect.skills).length === 0) return new Map();

  const { items } = await host.skills.list(workspace);
  const usable = items.filter(({ kind, state }) => kind === "skill" && state === "on");
  return new Map(usable.map(({ name, path }) => [name.toLowerCase(), path]));
}
