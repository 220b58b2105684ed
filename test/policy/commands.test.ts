import * as fc from "fast-check";
import { expect, test } from "vitest";
import { classifyCommand } from "../../src/host/broker/policy/risk/command.ts";
import { ROWS } from "../../src/host/broker/policy/risk/programs.ts";
import { WRAPPERS } from "../../src/host/broker/policy/risk/script.ts";
import { english } from "../../src/protocol/phrases/say.ts";
import { quoted, RISKS } from "./situation.ts";

// These commands are only ever classified. Nothing here runs them.

const riskOf = async (command) => (await classifyCommand(command)).risk;

test("each row's examples get that row's risk and reason", async () => {
  for (const { examples, risk, does } of ROWS) {
    expect(examples).not.toEqual([]);
    for (const example of examples) {
      const reasons =
        risk === "read_only"
          ? []
          : expect.arrayContaining([expect.objectContaining({ values: expect.objectContaining({ does }) })]);
      expect.soft(await classifyCommand(example), example).toMatchObject({ risk, reasons });
    }
  }
});

test("each wrapper is seen through", async () => {
  for (const { examples, doubt } of WRAPPERS) {
    for (const example of examples) {
      expect.soft(await riskOf(`${example} rm a`), example).toBe("destructive");
      expect.soft(await riskOf(`${example} ls`), example).toBe(doubt ? "unknown" : "read_only");
    }
  }
});

test.each([
  ["read_only", ["ls *.ts | wc -l 2>&1", "cat a 2>/dev/null", "for f in *; do cat $f; done", "find . -exec cat {} +"]],
  ["read_only", ["cat <<'E'\n$(rm a)\nE", "echo '$(rm a)' # ; rm a", "bash -lc 'git status'", "git --version"]],
  ["changing", ["echo a > b", "ls &>> log", "ls >& log", "{ ls; } > a", "> a", "find . -exec touch {} \\;"]],
  ["unknown", ["./ls", "$X a", "l? a", "PATH=. ls", "env LD_PRELOAD=x ls", "ls() { :; }", "echo 'a", "sh < a"]],
  ["unknown", ["git -c core.pager=x log", "git $X", "find . $X", "ls | xargs find", "sed 'e id' a", "echo $((x))"]],
  ["unknown", ['bash -c "ls $X"', "env -S 'rm a'", "cat a | sh", "find . -exec sh -c 'cat {}' \\;", "git stash $X"]],
  ["destructive", ["\\rm a", "r''m a", "$'\\x72m' a", "RM a", "cat <<E\n`rm a`\nE", `ls \${a:-$(rm a)}`, "a=$(rm a)"]],
  ["destructive", ["echo rm a | sh", "bash <<< 'rm a'", "find . -execdir rm {} +", "bash -euo pipefail -c 'rm a'"]],
])("%s: %j", async (risk, commands) => {
  for (const command of commands) expect.soft(await riskOf(command), command).toBe(risk);
});

test("reasons are sentences, the gravest first", async () => {
  expect((await classifyCommand("ls > list && frob; git reset --hard")).reasons.map(english)).toEqual([
    "`git reset` throws away changes that are not committed.",
    "Belay does not know what `frob` does.",
    "It writes `list`.",
  ]);
});

const NESTINGS = [
  ...[" && ", " || ", "; ", "\n", " | ", " & "].flatMap((mark) => [(c) => `ls${mark}${c}`, (c) => `${c}${mark}ls`]),
  (c) => `( ${c} )`,
  (c) => `echo "$( ${c} )"`,
  (c) => `cat <( ${c} )`,
  (c) => `if true; then ${c}; fi`,
  (c) => `case a in a) ${c};; esac`,
  (c) => `eval ${quoted(c)}`,
  (c) => `timeout 5 env A=1 bash -c ${quoted(c)}`,
  (c) => `find . -exec sh -c ${quoted(c)} \\;`,
];

test("however a command is nested, its risk is never lowered", async () => {
  const example = fc.constantFrom(...ROWS.flatMap(({ examples, risk }) => examples.map((text) => ({ text, risk }))));
  await fc.assert(
    fc.asyncProperty(
      example,
      fc.array(fc.constantFrom(...NESTINGS), { maxLength: 4 }),
      async ({ text, risk }, nestings) => {
        const nested = nestings.reduce((command, nest) => nest(command), text);
        expect(RISKS.indexOf(await riskOf(nested)), nested).toBeGreaterThanOrEqual(RISKS.indexOf(risk));
      },
    ),
    { seed: 11, numRuns: 1500 },
  );
});

const noise = fc
  .array(fc.constantFrom(..."'\"`$(){}[]<>|&;\\\n #=*~", "rm ", "ls", "eval ", "sh -c ", "<<E", "if "), {
    maxLength: 25,
    size: "max",
  })
  .map((parts) => parts.join(""));

test("quoted text is never taken for a command", async () => {
  await fc.assert(
    fc.asyncProperty(noise, async (text) => {
      expect(await classifyCommand(`echo ${quoted(text)}`)).toMatchObject({
        risk: "read_only",
        plain: true,
        commands: [{ words: ["echo", text] }],
      });
    }),
    { seed: 12, numRuns: 500 },
  );
});

test("any text gets a risk, and a reason unless it only reads", async () => {
  await fc.assert(
    fc.asyncProperty(noise, async (text) => {
      const { risk, reasons } = await classifyCommand(text);
      expect(reasons.length === 0).toBe(risk === "read_only");
    }),
    { seed: 13, numRuns: 1500 },
  );
});

test("nesting too deep to follow is unknown", async () => {
  for (const start of ["eval ", "env ", "$(", "( "])
    expect(await riskOf(`${start.repeat(3000)}ls`), start).toBe("unknown");
});

test("nesting that doubles the work at each level is cut short", async () => {
  expect(await riskOf(`${"eval $(".repeat(40)}ls${")".repeat(40)}; rm a`)).toBe("destructive");
});
