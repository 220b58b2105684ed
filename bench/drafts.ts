// Measures a draft of a folder of 50,000 files, through a running server: npm run bench -- drafts
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { startApp } from "../src/testkit/app.ts";
import { bash, say } from "../src/testkit/model-server/script.ts";
import { describeMachine, median } from "./figures.ts";

const FILES = 50_000;
const ROUNDS = 5;
const TARGET = { startMs: 1000, kilobytes: 1000 };

const nameOf = (index: number): string => `part-${index % 50}/folder-${index % 1000}/file-${index}.txt`;
const kilobytesOf = (path: string): number => Number.parseInt(execFileSync("du", ["-sk", path]).toString(), 10);

await using app = await startApp();
for (let index = 0; index < FILES; index++)
  app.write({ [nameOf(index)]: `export const value = ${index};\n`.repeat(40) });
await app.serve();

const figures = { start: [] as number[], command: [] as number[], apply: [] as number[], kilobytes: [] as number[] };
for (let round = 0; round < ROUNDS; round++) {
  const asked: number[] = [];
  const noting =
    <Answer>(answer: Answer) =>
    (): Answer => {
      asked.push(performance.now());
      return answer;
    };
  app.model.append(noting(bash(`echo changed >> ${nameOf(round)}`)), noting(say("Done")));

  const start = performance.now();
  const id = await app.start("Change one file", { draft: true });
  await app.waitForEnd(id);
  const [first = Number.NaN, second = Number.NaN] = asked;
  figures.start.push(first - start);
  figures.command.push(second - first);
  figures.kilobytes.push(kilobytesOf(join(app.home, "drafts", id)));
  if (app.read(nameOf(round)).endsWith("changed\n")) throw new Error("The draft changed the folder.");

  const applying = performance.now();
  const { applied } = await app.api.applyDraft({ params: { conversationId: id }, body: {} });
  figures.apply.push(performance.now() - applying);
  if (applied.length !== 1 || !app.read(nameOf(round)).endsWith("changed\n"))
    throw new Error("The change was not applied.");
}

const show = (values: number[]): string => `${median(values).toFixed(0)} (the first: ${values[0]?.toFixed(0)})`;
console.log(`${FILES} files in ${kilobytesOf(app.workspace)} kB, ${describeMachine()}; medians of ${ROUNDS} drafts`);
console.log(`ms from asking for a draft to the model's first request: ${show(figures.start)}`);
console.log(`ms for its first command, which changes one file: ${show(figures.command)}`);
console.log(`ms for the apply: ${show(figures.apply)}`);
console.log(`kB that the draft takes, with its checkpoints: ${show(figures.kilobytes)}`);
if (Math.max(...figures.start) >= TARGET.startMs || median(figures.kilobytes) >= TARGET.kilobytes) process.exitCode = 1;
