import { idleTools } from "../../src/host/tools/registry.ts";
import { SMALL_WINDOW, schemaOf, type Tool } from "../../src/host/tools/tool.ts";
import { type Blocks, code, page, prose, table } from "./markdown.ts";
import { fieldNames, fieldsOf, objectIn, type Schema, typeOf } from "./schema.ts";

const ENCODING = "For a file that is not UTF-8 and has no byte-order mark, such as `windows-1252` or `gbk`";
const FOLDER = "The folder, by default the workspace";
const IGNORED = "Also what `.gitignore`, `.ignore` and `.rgignore` name";

/** For people. They are not in the schemas, since every request would carry them to the model. */
const MEANINGS: Record<string, Record<string, string>> = {
  read: {
    path: "The file",
    offset: "The first line, from 1. A negative number counts from the end",
    limit: "How many lines",
    page: "The first page, sheet or slide of a document",
    asImage: "Gives that page as a picture",
    column: "Where to go on in a line that was too long for one result",
    encoding: ENCODING,
  },
  write: {
    path: "The file",
    content: "All of its text",
    encoding: ENCODING,
    lineEnds: "Converts the line ends. By default an existing file keeps its own",
  },
  edit: {
    path: "The file",
    edits: "All are made, or none",
    "edits[].oldText": "The text to replace",
    "edits[].newText": "What takes its place",
    "edits[].replaceAll": "Replaces it wherever it occurs",
    "edits[].afterLine": "With an empty `oldText`, inserts whole lines after this one",
    encoding: ENCODING,
  },
  grep: {
    pattern: "A regular expression, as ripgrep reads it",
    path: "The file or folder, by default the workspace",
    glob: "Only the files that match. `*.ts` matches at any depth, `./*.ts` only at the top, and `!*.md` all others",
    ignoreCase: "Matches in any letter case",
    literal: "Takes the pattern as plain text",
    context: "How many lines to show around each match",
    limit: "How many matches, by default 100",
    includeIgnored: IGNORED,
    encoding: ENCODING,
  },
  find: {
    pattern: "A glob, as for `grep`",
    path: FOLDER,
    limit: "How many files, by default 1,000",
    includeIgnored: IGNORED,
  },
  ls: { path: FOLDER, limit: "How many entries, by default 500" },
  bash: {
    command: "The command line",
    timeout: "In seconds, by default 120",
    background: "Keeps it running as a job, with no timeout",
    wake: "Has the server go on with the conversation when the job ends",
    network: "Asks for every public host",
    hosts: "Asks for these hosts, or for a service of yours such as `localhost:5432`",
    readable: "Asks to read one more path",
    writable: "Asks to write one more path",
    outside: "Asks to run outside the sandbox",
    reason: "Why it asks. You see this in the approval",
  },
  jobs: {
    action: "`read` gives the output that is new",
    id: "The job to read or stop",
    wait: "What `read` waits for first",
    timeout: "How many seconds it waits, by default 30",
  },
  fetch: {
    url: "The address, for one GET request with no cookies or keys",
    raw: "Keeps the HTML, which is otherwise turned into text",
    timeout: "In seconds, by default 30",
  },
  browser: {
    action: "What to do. A snapshot is the page's outline, in which each element has a ref such as `e5`",
    url: "An address or a file to open first",
    target: "An element, by its ref, its text or label, or a CSS selector",
    text: "What to type, the key to press, or what `snapshot` waits for",
    submit: "Presses Enter after typing",
    width: "The window's width in pixels, such as 375 for a phone",
  },
  web_search: { query: "What to search for" },
  update_plan: {
    plan: "The whole checklist",
    "plan[].step": "What is to be done",
    "plan[].status": "How far it is",
  },
  ask: {
    questions: "They are shown together",
    "questions[].question": "The question",
    "questions[].options": "Answers to pick from. You can always give your own",
  },
  memory: {
    action: "What to do with an entry",
    target: "`user` is about you, in every folder. `project` is about this folder",
    content: "The entry, in one sentence",
    old_text: "A part of the entry to replace or remove",
  },
  search_history: { query: "Words that must all occur" },
  task: {
    description: "A name of a few words",
    prompt: "All that the subagent must know, and what to report",
    subagent_type: "`general` by default, `explorer`, `reviewer`, or a type of your own",
    run_in_background: "Lets the agent go on while the subagent works",
    task_id: "An earlier subagent, to send it a follow-up",
  },
};

export function toolsPage(): string {
  const tools = idleTools();

  return page("Tools", "src/host/tools and scripts/docs/tools.ts", [
    "These are the built-in agent's tools, under the names that rules, skills and `--allow` use: " +
      `${tools.map(({ name }) => `[${code(name)}](#${name})`).join(", ")}. ` +
      "`web_search` is offered once you have set up a service.",
    "Each quotation is what the model is told. A `?` marks a parameter that may be left out. A path is absolute, " +
      "relative to the workspace, or starts with `~/`. A small model is one whose window has " +
      `${SMALL_WINDOW.toLocaleString("en")} tokens or fewer. A parameter that is not offered still works, and a ` +
      "result names it when it is needed. [Limits](../limits.md) says how much a tool takes and gives.",
    ...tools.flatMap(describeTool),
  ]);
}

function describeTool(tool: Tool): Blocks {
  const { name, description, short, rare } = tool;

  function rowsOf(object: Schema, prefix: string): string[][] {
    return fieldsOf(object).flatMap((field) => {
      const key = prefix + field.name;
      const inner = objectIn(field.schema);
      const row = [fieldNames([{ ...field, name: key }]), typeOf(field.schema), MEANINGS[name]?.[key] ?? ""];
      return [row, ...(inner ? rowsOf(inner.object, `${key}${inner.suffix}.`) : [])];
    });
  }

  const notes = [
    rare && `No model is offered ${rare.map(code).join(" or ")}.`,
    short === "omitted" && "A small model is not offered this tool.",
    typeof short === "object" && `A small model is offered only ${short.parameters.map(code).join(" and ")}.`,
  ];
  return [
    `## ${name}`,
    `> ${prose(description)}`,
    table(["Parameter", "Type", "Meaning"], rowsOf(schemaOf(tool) as Schema, "")),
    notes.filter(Boolean).join(" "),
  ];
}
