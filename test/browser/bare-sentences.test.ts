import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parseAst } from "vite";
import { expect, test } from "vitest";

const SOURCE = join(import.meta.dirname, "../../src");

/** Fields and variables, and then functions and classes, whose text reaches the page. */
const FIELDS = /^(message|hint|detail|summary)$/;
const CALLS = /^(say|sentences|usageError|conflict|notFound|PhrasedError|notice|noticeOnce|fault|deny|allow|unknown)$/;
/** The same, but not as a method, which is the log's. */
const FUNCTIONS = /^(warn|warning|error|report|fail|refuse|failure|invalid|problem)$/;
const WORDS = /[A-Za-z]{2,},? [a-z]{2,}/;

/** Their text is for the terminal, a chat, a model or another program. */
const NOT_FOR_THE_PAGE = [
  "host/agents/external/endpoint.ts",
  "host/agents/external/mcp-relay.ts",
  "host/away/channels/chat.ts",
  "host/base/listen.ts",
  "host/base/locks.ts",
  "host/conversations/restore.ts",
  "host/observe/doctor/replay.ts",
  "host/server/claim.ts",
  "host/server/sockets.ts",
  "host/store/backups.ts",
  "host/store/open.ts",
  "host/store/whole-backup.ts",
  "host/tools/browser/session.ts",
  "host/tools/memory/tool.ts",
];

/** The literal text that an expression may give as it is. */
function literalsOf(node): string[] {
  switch (node?.type) {
    case "Literal":
      return [String(node.value)];
    case "TemplateLiteral":
      return [node.quasis.map(({ value }) => value.cooked).join("…")];
    case "ConditionalExpression":
      return [node.consequent, node.alternate].flatMap(literalsOf);
    case "LogicalExpression":
    case "BinaryExpression":
      return [node.left, node.right].flatMap(literalsOf);
    case "ObjectExpression":
      return node.properties.flatMap(({ value }) => literalsOf(value));
    default:
      return [];
  }
}

function findBare(source: string): string[] {
  const found = new Set<string>();

  function visit(node): void {
    if (typeof node !== "object" || node === null) return;

    const { type, key, id, callee } = node;
    const method = callee?.property?.name;
    const isShown = callee && (CALLS.test(callee.name ?? method) || FUNCTIONS.test(callee.name));
    const shown = [
      ...(type === "Property" && FIELDS.test(key.name) ? [node.value] : []),
      ...(type === "VariableDeclarator" && FIELDS.test(id.name) ? [node.init] : []),
      ...(isShown ? node.arguments : []),
      // The first is a key.
      ...(method === "set" && callee.object.property?.name === "problems" ? node.arguments.slice(1) : []),
    ];
    for (const text of shown.flatMap(literalsOf)) if (WORDS.test(text)) found.add(text);
    for (const child of Object.values(node)) visit(child);
  }

  visit(parseAst(source, { lang: "ts" }));
  return [...found];
}

test.each([
  'throw conflict("It is busy.");',
  'const hint = isOld ? say("a.b") : "It is busy.";',
  'run.warn({ code: "BUSY", message: "It is busy." });',
  'run.notice("info", say("a.b", { cause: cause || "It is busy." }));',
  'store.problems.set("a key", name, `It is busy.`);',
])("the sentence in %s is found", (source) => {
  expect(findBare(source)).toEqual(["It is busy."]);
});

test("the host writes no sentence for the page without a code", () => {
  const files = globSync("{host,extensions}/**/*.ts", { cwd: SOURCE }).filter(
    (file) => !NOT_FOR_THE_PAGE.includes(file),
  );
  const bare = files.flatMap((file) =>
    findBare(readFileSync(join(SOURCE, file), "utf8")).map((text) => `${file}: ${text}`),
  );

  expect(files.length).toBeGreaterThan(300);
  expect(bare).toEqual([]);
});
