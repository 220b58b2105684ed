import { expect, test } from "vitest";
import { exactLine, jsonLine, prose } from "../../src/cli/terminal/text.ts";
import { replay } from "../../src/protocol/reducer/replay.ts";
import { startApp } from "../../src/testkit/app.ts";
import { bash, reply, say, write } from "../../src/testkit/model-server/script.ts";

const PIECES = ["title\x1b", "]0;changed\x07 clear\x1b[", "3J c1\x9b3J back\b bidi\u202e", "end"];
const TEXT = PIECES.join("");
const SHOWN = "title␛]0;changed␇ clear␛[3J c1<U+009B>3J back␈ bidi<U+202E>end";

function expectNoneRaw(output) {
  for (const raw of ["\x1b]", "\x1b[3J", "\x07", "\x9b", "\b", "\u202e"]) expect(output).not.toContain(raw);
}

test("on a terminal, escape codes in a reply, a name, a diff and a command stay text, and those in output do nothing", async () => {
  await using app = await startApp({
    script: [reply(say(PIECES), write(TEXT, TEXT), bash(`printf '${TEXT}' #\rhidden`)), say(PIECES)],
  });
  const run = app.spawn(["run", "Go"], { terminal: true });
  await run.waitForOutput("Allow? [");
  run.type("y\r");

  const { code, stdout } = await run.waitForExit();

  expect(code).toBe(0);
  expectNoneRaw(stdout);
  expect(run.text).toContain(`│ +${SHOWN}\n`);
  expect(run.text).toContain(`│ printf '${SHOWN}' #␍hidden\n`);
  expect(run.text).toContain("\n  title clear c1<U+009B>3J bac bidi<U+202E>end\n");
  expect(app.read(TEXT)).toBe(TEXT);
});

test("a pipe and --json hold no raw escape code, and the JSON still parses to the very text", async () => {
  await using app = await startApp({ script: () => say(PIECES) });

  expect((await app.run(["Go"])).stdout).toBe(`${SHOWN}\n`);

  const { stdout } = await app.run(["Go", "--json"]);
  const events = stdout.match(/.*\n/g).map((line) => JSON.parse(line));
  expectNoneRaw(stdout);
  expect(replay(events).messages.at(-1).content.content).toBe(TEXT);
});

test("no control character passes any of the filters", () => {
  const all = String.fromCharCode(...Array.from({ length: 0xa0 }, (_, code) => code));

  expect(prose(all).match(/\p{Cc}/gu)).toEqual(["\t", "\n"]);
  expect(exactLine(all).match(/\p{Cc}/gu)).toBeNull();
  expect(jsonLine(all).match(/\p{Cc}/gu)).toEqual(["\n"]);
});

test("a reply keeps joined emoji, while an approval shows what is invisible", () => {
  expect(prose("👩‍💻 می‌خواهم")).toBe("👩‍💻 می‌خواهم");
  expect(exactLine("a\u200bb\u{e0041}\nc")).toBe("a<U+200B>b<U+E0041>␊c");
});
