import * as fc from "fast-check";
import { expect, test } from "vitest";
import { assess } from "../../src/host/broker/policy/risk/assessment.ts";
import { CLIENTS, classifyCommand } from "../../src/host/broker/policy/risk/command.ts";
import { classifyMcpCall } from "../../src/host/broker/policy/risk/mcp.ts";
import { judgeSql, STATEMENTS } from "../../src/host/broker/policy/risk/sql.ts";
import { say } from "../../src/protocol/phrases/say.ts";
import { quoted, RISKS } from "./situation.ts";

const classifySql = async (query) => assess(await judgeSql(query));
const examples = STATEMENTS.flatMap(({ examples, risk, does }) => examples.map((text) => ({ text, risk, does })));

test("each row's examples get that row's risk and reason, through each client", async () => {
  for (const { text, risk, does } of examples) {
    const expected = { risk, reasons: risk === "read_only" ? [] : [say("risks.query", { does })] };
    expect.soft(await classifySql(text), text).toEqual(expected);
    for (const client of CLIENTS.flatMap(({ examples }) => examples)) {
      expect.soft(await classifyCommand(`${client} ${quoted(text)}`), `${client} ${text}`).toMatchObject(expected);
    }
  }
});

test.each([
  "SELECT pg_terminate_backend(1)",
  'SELECT "setval"(1)',
  "SELECT 1 /*! ; DROP TABLE t */",
  "SELECT 'a\\''; DROP TABLE t; -- '",
  "SELECT 1 # '\n; DROP TABLE t; -- '",
  "SELECT $$'$$; DROP TABLE t; -- '",
  "SELECT 1 AS [']; DROP TABLE t; -- '",
  "SELECT 1 \\gexec",
  "SELECT 1\nsystem touch m",
  ".shell touch m",
  "VACUUM",
])("%j is not taken for a read", async (query) => {
  expect((await classifySql(query)).risk).toMatch(/unknown|destructive/);
});

test.each([
  ["destructive", "psql shop <<SQL\nBEGIN;\nDELETE FROM t;\nCOMMIT;\nSQL"],
  ["destructive", "echo 'DROP TABLE t' | sudo -u postgres psql"],
  ["destructive", "cat <<'E' | mysql\nTRUNCATE t\nE"],
  ["destructive", "mysql --execute='drop database shop'"],
  ["read_only", "sqlite3 shop.db .tables '.schema t'"],
  ["read_only", "psql -c '\\dt'"],
  ["read_only", "sqlite3 shop.db <<< 'select 1'"],
  ["unknown", 'psql -c "SELECT $X"'],
  ["unknown", "psql -c 'SELECT 1' -f more.sql"],
  ["unknown", "sqlite3 shop.db < a.sql"],
])("%s: %j", async (risk, command) => {
  expect((await classifyCommand(command)).risk).toBe(risk);
});

test("a script is as risky as its gravest statement, in any letter case and with any comments or line ends", async () => {
  const gap = fc.constantFrom(" ", "\r\n", "\t", " /* drop; it's */ ", " -- don't; delete\r\n");
  await fc.assert(
    fc.asyncProperty(
      fc.array(fc.constantFrom(...examples), { minLength: 1, maxLength: 4 }),
      gap,
      fc.boolean(),
      fc.constantFrom("", "\uFEFF"),
      async (picked, space, lower, mark) => {
        const script =
          mark +
          picked
            .map(({ text }) => text.replace(/'[^']*'| /g, (part) => (part === " " ? space : part)))
            .join(`;${space}`);
        const gravest = RISKS[Math.max(...picked.map(({ risk }) => RISKS.indexOf(risk)))];
        expect((await classifySql(lower ? script.toLowerCase() : script)).risk, script).toBe(gravest);
      },
    ),
    { seed: 21, numRuns: 1000 },
  );
});

test("what a string holds changes nothing", async () => {
  const text = fc.array(fc.constantFrom("''", ";", '"', "--", "/*", "\n.shell ", " DROP TABLE t", "("));
  await fc.assert(
    fc.asyncProperty(text, async (parts) => {
      expect((await classifySql(`SELECT '${parts.join("")}'`)).risk).toBe("read_only");
    }),
    { seed: 22, numRuns: 300 },
  );
});

test.each([
  ["read_only", "mcp__postgres__query", { query: "select 1" }, undefined],
  ["destructive", "mcp__x__run", { steps: [{ sql: "TRUNCATE t" }] }, { readOnlyHint: true }],
  ["destructive", "mcp__x__run", { text: "delete from t" }, undefined],
  ["read_only", "mcp__web__search", { query: "delete a branch" }, { readOnlyHint: true }],
  ["destructive", "mcp__x__wipe", { note: "select a from t" }, { destructiveHint: true }],
  ["unknown", "mcp__x__send", { note: "select a from t" }, undefined],
  ["unknown", "mcp__x__y", null, undefined],
])("%s: %s with %j", async (risk, tool, args, hints) => {
  expect((await classifyMcpCall(tool, args, hints)).risk).toBe(risk);
});
