import { slug } from "github-slugger";
import { Entry } from "../../src/host/addons/mcp/config.ts";
import { HOSTED } from "../../src/host/models/providers.ts";
import { Config } from "../../src/protocol/config.ts";
import { type Blocks, code, codeList, fence, page, prose, table } from "./markdown.ts";
import { explain, type Field, fieldsOf, objectIn, type Schema, toSchema, typeOf } from "./schema.ts";
import { VARIABLES } from "./variables.ts";

/** An object with more keys than this has a table of its own. */
const MAX_INLINE_KEYS = 4;

const EXAMPLE = `{
  "defaultModel": "local/m1",
  "routes": {
    "local": {
      "api": "openai-completions",
      "baseUrl": "http://127.0.0.1:8080/v1",
      "accounts": [{ "apiKeyEnv": "KEY_A" }, { "apiKeyEnv": "KEY_B" }],
      "models": [{ "id": "m1", "contextWindow": 128000, "input": ["text", "image"] }, { "id": "m2" }],
      "retry": { "maxRetries": 2, "alsoRetry": ["INVALID_REQUEST"] }
    }
  },
  "rules": [{ "tool": "bash", "match": "git status", "decision": "allow" }],
  "agents": { "opencode": { "protocol": "acp", "command": "opencode", "args": ["acp"] } },
  "mcpServers": { "files": { "command": "npx", "args": ["-y", "some-server"] } }
}`;

const THE_FILE = [
  "Settings live in `config.json` in Belay's home, which is `BELAY_HOME` or else the platform's data folder " +
    "(`~/.local/share/belay` on Linux). The file is optional. An edit counts from the next model request or tool " +
    "call, without a restart. API keys never go in it: store them with [`belay auth`](commands.md#belay-auth).",
  fence("json", EXAMPLE),
  "Comments, trailing commas and CRLF are accepted. Like every file that you write for Belay, it is UTF-8, with or " +
    "without a byte-order mark, or UTF-16 with one.",
  "Nothing runs while the file has a mistake, such as an unknown key or a key that appears twice. The message gives " +
    "the line and what was expected.",
  "When Belay saves a setting, it edits only that entry, keeps your comments, and writes UTF-8. What another window " +
    "or your editor changed meanwhile stays. If both changed the same setting, the save is refused and names it. " +
    "Adding to a list or removing from it is carried over, but any other edit of a list that has changed is refused.",
];

export function configurationPage(): string {
  const fields = fieldsOf(toSchema(Config)).map(withServerEntry);
  const groups = fields.filter(({ schema }) => objectIn(schema));
  const plain = fields.filter((field) => !groups.includes(field));

  return page("Configuration", "src/protocol/config.ts and scripts/docs", [
    "This page lists every key of [`config.json`](#the-file), the [environment variables](#environment-variables) " +
      "and the hosted [providers](#providers).",
    table(
      ["Keys", "What they set"],
      [
        ["[General](#general)", codeList(plain.map(({ name }) => name))],
        ...groups.map((field) => [`[${code(field.name)}](#${slug(field.name)})`, explain(field).meaning]),
      ],
    ),
    "## The file",
    ...THE_FILE,
    "In the tables, `NAME` stands for a name that you choose, and `[]` for each item of a list.",
    "## General",
    ...describeKeys(plain, ""),
    ...groups.flatMap((field) => describeGroup(field, field.name, "##")),
    "## Environment variables",
    ...Object.entries(VARIABLES).flatMap(([subject, variables]) => [
      `### ${subject}`,
      table(
        ["Variable", "Meaning"],
        Object.entries(variables).map(([names, meaning]) => [codeList(names.split(" ")), meaning]),
      ),
    ]),
    "## Providers",
    "A provider becomes a route as soon as the variable for its key is set. They are in order of preference for the " +
      "default model. One that is marked \\* shares its variable with something else, so you must also name it, under " +
      "`routes` or with `belay auth add`.",
    table(["Provider", "Variable for its key", "Other variables", "Default model"], describeProviders()),
  ]);
}

/** `Config` leaves each MCP server to be checked by itself. */
function withServerEntry(field: Field): Field {
  if (field.name !== "mcpServers") return field;
  return { ...field, schema: { ...field.schema, additionalProperties: toSchema(Entry) } };
}

function describeGroup(field: Field, path: string, level: string): Blocks {
  const { suffix, object } = objectIn(field.schema) as { suffix: string; object: Schema };
  const lead = suffix ? `The keys of ${code(path + suffix)}:` : "Its keys:";
  return [`${level} ${path}`, `${explain(field).meaning}. ${lead}`, ...describeKeys(fieldsOf(object), path + suffix)];
}

function describeKeys(fields: Field[], path: string): Blocks {
  const rows: string[][] = [];
  const below: Blocks = [];
  const described = new Map<string, string>();

  function add(field: Field, key: string): void {
    const { fallback, meaning } = explain(field);
    const { suffix = "", object = {} } = objectIn(field.schema) ?? {};
    const inner = fieldsOf(object);
    let type = typeOf(field.schema);

    if (inner.length > MAX_INLINE_KEYS) {
      // Two keys of one shape share a table.
      const shape = JSON.stringify(object.properties);
      if (!described.has(shape)) {
        described.set(shape, `${path}.${key}`);
        below.push(...describeGroup(field, `${path}.${key}`, "###"));
      }
      type = `[${type}](#${slug(described.get(shape) ?? "")})`;
    }

    rows.push([code(key), type, fallback, meaning]);
    if (inner.length <= MAX_INLINE_KEYS) for (const part of inner) add(part, `${key}${suffix}.${part.name}`);
  }

  for (const field of fields) add(field, field.name);
  return [table(["Key", "Type", "Default", "Meaning"], rows), ...below];
}

function describeProviders(): string[][] {
  return Array.from(HOSTED, ([id, { keys, defaultModel, onlyWhenNamed, addressVariable, needs = [] }]) => [
    `${code(id)}${onlyWhenNamed ? prose(" *") : ""}`,
    keys.map(code).join(" or "),
    addressVariable ? `${code(addressVariable)} for another address` : codeList(needs),
    code(defaultModel),
  ]);
}
