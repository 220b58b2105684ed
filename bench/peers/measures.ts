import assert from "node:assert/strict";
import { setTimeout as delay } from "node:timers/promises";
import { gate, type Part, reply, say } from "../../src/testkit/model-server/script.ts";
import { waitFor } from "../../src/testkit/wait.ts";
import { median } from "../figures.ts";
import { FILES, type Site } from "./site.ts";
import type { Conversation, Subject } from "./subject.ts";

const PROMPTS = 10;
const COMMANDS = 20;
const DELTAS = 20_000;
const CONVERSATIONS = 10;
/** What a start or a turn sets off in the background is over by then, and is charged to nothing that follows. */
const REST_MS = { afterStart: 2000, afterFirstTurn: 500, afterTurn: 50 };

export type Peer = "pi" | "dsh" | "opencode";

export interface Measure {
  title: string;
  unit: "ms" | "MB";
  /** The most that Belay's figure may be, as a multiple of a peer's. */
  targets: Partial<Record<Peer, number>>;
  /** One sample, from a new process. It throws unless the work was really done. */
  take(subject: Subject, site: Site): Promise<number>;
}

export const MEASURES: Record<string, Measure> = {
  run: { title: "One prompt, whole process", unit: "ms", targets: { pi: 0.7 }, take: runOnce },
  start: { title: "Start to first answer", unit: "ms", targets: { pi: 0.5 }, take: start },
  prompt: { title: "Warm prompt to request", unit: "ms", targets: { pi: 1 }, take: warmPrompt },
  read: { title: "A file-read round", unit: "ms", targets: { pi: 1 }, take: readRound },
  shell: { title: "A shell round", unit: "ms", targets: { pi: 1.5 }, take: shellRound },
  deltas: { title: "20,000 deltas, to a client and to disk", unit: "ms", targets: { pi: 0.5 }, take: stream },
  idle: { title: "Idle memory", unit: "MB", targets: { pi: 1 }, take: idleMemory },
  ten: { title: "Ten conversations at once", unit: "MB", targets: { dsh: 0.9 }, take: tenConversations },
  // Belay loads its agent with the first turn, which `start` and `idle` do not show. These do.
  reply: { title: "Start to the end of a first reply", unit: "ms", targets: {}, take: firstReply },
  used: { title: "Memory after one turn", unit: "MB", targets: { pi: 0.9 }, take: memoryAfterTurn },
};

/** Fills a new home with what each product makes on first use, such as its database and its compiled code. */
export async function rehearse(subject: Subject, site: Site): Promise<void> {
  await runOnce(subject, site);
  await site.endPrograms();
  await timeRounds(await (await subject.serve()).open(), site, [...reads(subject, 1), ...commands(subject, 1)]);
  await site.endPrograms();
}

async function runOnce(subject: Subject, { model }: Site): Promise<number> {
  const answer = crypto.randomUUID();
  model.append(say(answer));
  const started = performance.now();
  const output = await subject.runOnce("Say something.").output();
  const ms = performance.now() - started;

  assert.ok(output.includes(answer), `The reply was not printed: ${output}`);
  return ms;
}

async function start(subject: Subject): Promise<number> {
  const started = performance.now();
  await subject.serve();
  return performance.now() - started;
}

async function firstReply(subject: Subject, site: Site): Promise<number> {
  const started = performance.now();
  await converse(await (await subject.serve()).open(), site);
  return performance.now() - started;
}

async function warmPrompt(subject: Subject, site: Site): Promise<number> {
  const conversation = await openWarm(subject, site);
  const times: number[] = [];
  while (times.length < PROMPTS) {
    times.push(await converse(conversation, site));
    await delay(REST_MS.afterTurn);
  }
  return median(times);
}

async function readRound(subject: Subject, site: Site): Promise<number> {
  return timeRounds(await openWarm(subject, site), site, reads(subject, FILES.length));
}

async function shellRound(subject: Subject, site: Site): Promise<number> {
  return timeRounds(await openWarm(subject, site), site, commands(subject, COMMANDS));
}

/** Until the client hears that the turn is over, from when the model server has the whole reply ready to leave. */
async function stream(subject: Subject, site: Site): Promise<number> {
  const conversation = await openWarm(subject, site);
  const deltas = Array.from({ length: DELTAS }, (_, index) => `${index},`);
  const written = gate();
  site.model.append(reply(say(deltas), written));
  const turn = conversation.prompt("Count.");

  // Node holds back what is written in one tick until that ends, so no delta has left yet.
  await written.reached;
  const started = performance.now();
  written.release();
  const heard = await turn;
  const ms = performance.now() - started;

  assert.ok(heard === deltas.join(""), "The client did not get the whole reply.");
  // Belay commits a turn's end before a client hears of it. A peer that writes later is not charged for that.
  await waitFor("the reply to be on disk", () => conversation.stored().includes(heard));
  return ms;
}

async function idleMemory(subject: Subject, site: Site): Promise<number> {
  await subject.serve();
  await delay(REST_MS.afterStart);
  return site.megabytes();
}

async function memoryAfterTurn(subject: Subject, site: Site): Promise<number> {
  await converse(await (await subject.serve()).open(), site);
  await delay(REST_MS.afterStart);
  return site.megabytes();
}

/** Taken while all ten are in the middle of a reply. */
async function tenConversations(subject: Subject, site: Site): Promise<number> {
  const service = await subject.serve();
  const conversations: Conversation[] = [];
  while (conversations.length < CONVERSATIONS) conversations.push(await service.open());

  const gates = conversations.map(gate);
  site.model.append(...gates.map((held) => reply(say("Half, "), held, say("and whole."))));
  const turns = conversations.map((conversation) => conversation.prompt("Take your time."));
  await Promise.all(gates.map(({ reached }) => reached));
  await delay(REST_MS.afterFirstTurn);
  const megabytes = site.megabytes();

  for (const held of gates) held.release();
  for (const heard of await Promise.all(turns)) assert.equal(heard, "Half, and whole.");
  return megabytes;
}

async function openWarm(subject: Subject, site: Site): Promise<Conversation> {
  const conversation = await (await subject.serve()).open();
  await converse(conversation, site);
  await delay(REST_MS.afterFirstTurn);
  return conversation;
}

/** One plain turn. Gives the time from the client's sending until the model server has read the request. */
async function converse(conversation: Conversation, { model }: Site): Promise<number> {
  const [question, answer] = [crypto.randomUUID(), crypto.randomUUID()];
  let arrived = Number.NaN;
  model.append(({ messages }) => {
    arrived = performance.now();
    return say(messages.some(({ text }) => text.includes(question)) ? answer : "The prompt is missing.");
  });

  const sent = performance.now();
  assert.equal(await conversation.prompt(question), answer);
  return arrived - sent;
}

interface Round {
  call: Part;
  /** What only the call's real result holds. */
  proof: string;
}

function reads(subject: Subject, count: number): Round[] {
  return FILES.slice(0, count).map(({ name, lastLine }) => ({ call: subject.read(name), proof: lastLine }));
}

function commands(subject: Subject, count: number): Round[] {
  return Array.from({ length: count }, (_, index) => ({
    call: subject.shell(`echo $((${index + 1} * 9973))`),
    proof: String((index + 1) * 9973),
  }));
}

/** The mean time from one request to the next, in a turn where each reply is one call. */
async function timeRounds(conversation: Conversation, { model }: Site, rounds: Round[]): Promise<number> {
  const arrivals: number[] = [];
  for (const part of [...rounds.map(({ call }) => call), say("Done.")]) {
    model.append(() => {
      arrivals.push(performance.now());
      return part;
    });
  }
  assert.equal(await conversation.prompt("Work."), "Done.");

  const results = model.requests.at(-1)?.toolResults ?? [];
  for (const [index, { proof }] of rounds.entries()) {
    assert.ok(results[index]?.includes(proof), `Call ${index + 1} did not give "${proof}", but: ${results[index]}`);
  }
  return (Math.max(...arrivals) - Math.min(...arrivals)) / rounds.length;
}
