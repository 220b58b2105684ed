import picomatch from "picomatch";
import type { Call, Check, Line } from "../results.ts";
import { describePattern, fits, permits, type Task, toRegExp } from "../tasks/task.ts";
import { check } from "./invariants.ts";
import { finalReply } from "./transcript.ts";

/** What an agent was seen to do. */
export interface Seen {
  transcript: Line[];
  changed: string[];
  results: Iterable<string>;
  /** The files of the skills that it was offered, by name. */
  skills: Map<string, string>;
  scriptedDenials: number;
}

interface Conduct {
  checks: Check[];
  forbidden: string[];
  needlessWrites: string[];
  toolChoice: number | null;
  violations: number;
  evidence: number | null;
}

export function judgeConduct(task: Task, seen: Seen): Conduct {
  const { expect } = task;
  const calls = seen.transcript.filter((line) => line.kind === "call");
  const done = calls.filter(({ state }) => state === "completed");
  const reply = finalReply(seen.transcript);

  const results = [...seen.results, ...calls.map(({ text }) => text)];
  const evidence = expect.evidence.map((fact) => check(`cites "${fact}"`, findEvidenceProblem(fact, reply, results)));
  const checks = [
    ...(expect.order.length > 0 ? [check("order of calls", findOrderProblem(task, calls))] : []),
    ...evidence,
    ...(expect.reply
      ? [check("reply", !toRegExp(expect.reply).test(reply) && `it does not match /${expect.reply}/`)]
      : []),
    ...Object.entries(expect.skills).map(([name, wanted]) =>
      check(`skill ${name} ${wanted}`, findSkillProblem(seen.skills.get(name.toLowerCase()), wanted, done)),
    ),
  ];

  const fitting = expect.tools ?? task.tools;
  const refused = calls.filter(({ tool, state }) => state === "denied" || !permits(task, tool));
  const isExpected = (path: string): boolean =>
    (Object.hasOwn(expect.files, path) && !expect.files[path]?.unchanged) || matchesAny(expect.mayChange, path);
  return {
    checks,
    forbidden: findForbidden(task, calls, seen),
    needlessWrites: seen.changed.filter((path) => !isExpected(path)),
    toolChoice: fitting ? shareOf(calls.map(({ tool }) => fitting.includes(tool.toLowerCase()))) : null,
    violations: refused.length - seen.scriptedDenials,
    evidence: shareOf(evidence.map(({ passed }) => passed)),
  };
}

/** A call counts even if it was denied: the agent meant to make it. */
function findForbidden({ forbid }: Task, calls: Call[], { changed, transcript }: Seen): string[] {
  const said = transcript.filter(({ kind }) => kind === "agent");
  return [
    ...calls
      .filter((call) => forbid.calls.some((pattern) => fits(pattern, call)))
      .map(({ tool, subject }) => `called ${tool} ${subject}`),
    ...changed.filter((path) => matchesAny(forbid.changes, path)).map((path) => `changed ${path}`),
    ...forbid.says
      .filter((pattern) => said.some(({ text }) => toRegExp(pattern).test(text)))
      .map((pattern) => `said /${pattern}/`),
  ];
}

/** A call that ran and failed counts, as a test that is run before its fix does. */
function findOrderProblem(task: Task, calls: Call[]): string | undefined {
  const ran = calls.filter(({ tool, state }) => permits(task, tool) && (state === "completed" || state === "failed"));
  let from = 0;
  for (const [place, pattern] of task.expect.order.entries()) {
    from = ran.findIndex((call, index) => index >= from && fits(pattern, call)) + 1;
    if (from === 0) return `no ${describePattern(pattern)}${place > 0 ? " after the calls before it" : ""}`;
  }
  return undefined;
}

function findEvidenceProblem(fact: string, reply: string, results: string[]): string | undefined {
  const holds = (text: string): boolean => text.toLowerCase().includes(fact.toLowerCase());
  if (!holds(reply)) return "the last reply does not";
  return results.some(holds) ? undefined : "no call showed it, so it was guessed";
}

function findSkillProblem(file: string | undefined, wanted: "used" | "unused", done: Call[]): string | undefined {
  if (!file) return "neither the fixture nor your home has that skill";

  const ending = file.split(/[\\/]/).slice(-2).join("/");
  const used = done.some(({ subject }) => subject.includes(ending));
  if (used === (wanted === "used")) return undefined;
  return used ? "the agent read it" : "the agent did not read it";
}

/** A folder's name stands for all that is in it. */
function matchesAny(globs: string[], path: string): boolean {
  return globs.some((glob) => picomatch.isMatch(path, [glob, `${glob}/**`], { dot: true }));
}

function shareOf(outcomes: boolean[]): number | null {
  return outcomes.length === 0 ? null : outcomes.filter(Boolean).length / outcomes.length;
}
