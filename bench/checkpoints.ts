// Measures checkpoints in a folder of 50,000 files: npm run bench -- checkpoints
import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { openSettings } from "../src/host/base/config/settings.ts";
import { openHome } from "../src/host/base/home.ts";
import { openLog } from "../src/host/base/log/log.ts";
import type { ChangeSet } from "../src/host/broker/checkpoints/checkpoints.ts";
import { Checkpoints } from "../src/host/broker/checkpoints/checkpoints.ts";
import { drawBoundary } from "../src/host/sandbox/boundary/boundary.ts";
import type { Conversation } from "../src/protocol/conversations.ts";
import { cleanEnvironment, makeFolders, writeFiles } from "../src/testkit/folders.ts";
import { describeMachine, median } from "./figures.ts";

const FILES = 50_000;
const ROUNDS = 7;
const TARGET_MS = 1000;

const folders = makeFolders();
const { workspace } = folders;
const home = openHome(cleanEnvironment(folders));
const conversation = { id: crypto.randomUUID(), extra: { workspace } } as unknown as Conversation;
const boundary = drawBoundary(home, conversation);
const times = new Map<string, { wall: number[]; cpu: number[] }>();

const open = (): Checkpoints => new Checkpoints(home, openSettings(home), openLog(home));
const newRun = (): ChangeSet => ({ conversationId: conversation.id, id: crypto.randomUUID(), seq: 0, boundary });
const nameOf = (index: number): string => `part-${index % 50}/folder-${index % 1000}/file-${index}.txt`;

async function measure<Result>(name: string, work: () => Promise<Result>): Promise<Result> {
  const start = { wall: performance.now(), cpu: process.cpuUsage() };
  const result = await work();
  const { user, system } = process.cpuUsage(start.cpu);
  const { wall = [], cpu = [] } = times.get(name) ?? {};
  times.set(name, { wall: [...wall, performance.now() - start.wall], cpu: [...cpu, (user + system) / 1000] });
  return result;
}

async function changeOneFile(checkpoints: Checkpoints, opening: string): Promise<void> {
  const run = newRun();
  const afterCall = await measure(opening, () => checkpoints.beforeCall(run, "anywhere"));
  writeFiles(workspace, { [nameOf(7)]: run.id });
  const changes = await measure("after one change", () => afterCall().then(() => checkpoints.endRun(run)));
  if (changes?.total !== 1) throw new Error(`Expected one change, and found ${changes?.total}.`);
}

try {
  for (let index = 0; index < FILES; index++) {
    writeFiles(workspace, { [nameOf(index)]: `export const value = ${index};\n`.repeat(40) });
  }

  let checkpoints = open();
  await measure("read-only turn", () => checkpoints.endRun(newRun()));
  if (existsSync(join(home.root, "checkpoints"))) throw new Error("A read-only turn took a checkpoint.");

  await changeOneFile(checkpoints, "first checkpoint");
  for (let round = 0; round < ROUNDS; round++) {
    await checkpoints.close();
    checkpoints = open();
    await changeOneFile(checkpoints, "before a command, nothing in memory");
  }
  await checkpoints.close();
} finally {
  rmSync(folders.root, { recursive: true });
}

console.log(`${FILES} files, ${describeMachine()}; medians`);
for (const [name, { wall, cpu }] of times)
  console.log(`${name}: ${median(wall).toFixed(0)} ms, ${median(cpu).toFixed(0)} ms of CPU`);
if (median(times.get("after one change")?.wall ?? []) >= TARGET_MS) process.exitCode = 1;
