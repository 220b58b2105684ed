import { mkdirSync, symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, test } from "vitest";
import { checkSkills } from "../../src/host/addons/skills/report.ts";
import { fillTemplate } from "../../src/host/addons/slash-commands.ts";
import { writeFiles } from "../../src/testkit/folders.ts";
import { makePlace, skillFile } from "../trust/place.ts";

async function check(text, more = {}) {
  const { home, workspace } = makePlace({ "tidy/SKILL.md": text, ...more });
  const { findings } = await checkSkills(home, workspace);
  return findings.map(({ file, line, level, code }) => `${file.split("/tidy/")[1]}:${line} ${level} ${code}`);
}

const KEY = `ghp_${"a1B2".repeat(9)}`;

test.each([
  ["1 error BAD_FRONT_MATTER", "# Tidy"],
  ["1 error BAD_FRONT_MATTER", "---\nname: tidy\n"],
  ["3 error BAD_FRONT_MATTER", "---\nname: tidy\ndescription: Use when: asked\n---"],
  ["2 error BAD_NAME", skillFile("Tidy_Up")],
  ["2 warning BAD_NAME", skillFile("other")],
  ["3 error BAD_DESCRIPTION", "---\nname: tidy\ndescription: Helps with PDFs.\n---"],
  ["5 error MISSING_FILE", skillFile("tidy", "See [forms](forms.md#top).")],
  ["5 error MISSING_FILE", skillFile("tidy", "Read `references/gone.md` first.")],
  ["6 error MISSING_FILE", skillFile("tidy", "```sh\npython scripts/gone.py\n```")],
  ["5 error UNRESOLVED_PATH", skillFile("tidy", "See [it](../nowhere/x.md).")],
  ["4 error TOOL_OFF", skillFile("tidy", "Go.", "allowed-tools: Bash(git add:*), Read, WebSearch\n")],
  ["5 error TOOL_OFF", skillFile("tidy", "Call mcp__jira__create.")],
  ["5 error SECRET", skillFile("tidy", `Log in with ${KEY}`)],
  ["5 error MACHINE_PATH", skillFile("tidy", "Open /Users/dana/notes.txt")],
  ["5 error MACHINE_PATH", skillFile("tidy", "Open C:\\Users\\dana\\notes.txt")],
  ["5 error MACHINE_PATH", skillFile("tidy", "Copy /mnt/backup/a to /mnt/c/Users/dana/b")],
  ["5 warning MACHINE_PATH", skillFile("tidy", "Install it in C:\\vcpkg\\packages")],
  ["5 warning MISSING_FILE", skillFile("tidy", "A `scripts/rotate.py` would be helpful there.")],
  ["3 warning BAD_DESCRIPTION", `---\nname: tidy\ndescription: Use when ${"asked ".repeat(200)}\n---`],
  [
    "3 warning BAD_DESCRIPTION",
    `---\nname: tidy\ndescription: Toolkit that tests local web pages, takes screenshots and reads their logs.\n---`,
  ],
  ["1 error UNREADABLE", Buffer.from(skillFile("tidy", "Caf\xe9."), "latin1")],
])("the checker reports line %s", async (finding, text) => {
  expect(await check(text)).toEqual([`SKILL.md:${finding}`]);
});

test("the checker reads a skill's other files too", async () => {
  const more = { "tidy/references/a.md": "\n[b](b.md)", "tidy/scripts/run.sh": `KEY=${KEY}` };
  expect(await check(skillFile("tidy"), more)).toEqual([
    "references/a.md:2 error MISSING_FILE",
    "scripts/run.sh:1 error SECRET",
  ]);
});

test("what examples and comments make up is no error, but a real token there is", async () => {
  const more = {
    "tidy/examples/a.md": `/Users/dana/a\n"token": "q8vlvZRS6UYooatFL8Aw"\n${KEY}\nRun scripts/theirs.sh`,
    "tidy/scripts/run.sh": "# As in /home/dana/a\ncd /home/dana/a",
  };
  expect(await check(skillFile("tidy"), more)).toEqual([
    "examples/a.md:1 warning MACHINE_PATH",
    "examples/a.md:2 warning SECRET",
    "examples/a.md:3 error SECRET",
    "examples/a.md:4 warning MISSING_FILE",
    "scripts/run.sh:1 warning MACHINE_PATH",
    "scripts/run.sh:2 error MACHINE_PATH",
  ]);
});

test("the checker passes ordinary skills, however they are saved", async () => {
  const body = [
    "Read [the guide](references/my%20guide.md), [docs](https://example.com/home/a/b.md) and [below](#end).",
    "Use the `jq` tool on `src/index.ts`, write /tmp/out.json and look in ~/.config/app or /home/<user>/x.",
    "A hosted agent writes to /mnt/session/outputs/ or /mnt/user-data/outputs/a.png, not /home/user/a or C:\\Users\\me.",
    "Examples: `references/finance.md` for schemas, `references/policies.md` for rules. Set token = token_from_step_1",
    "```js\nwrite(`#{baseDir}/out.txt`);\n```".replace("#", "$"),
    "- **Full name:** `mcp__asana__create_task`",
    "Create `scripts/new.sh`. Links look like `[a](b.md)`. Set API_KEY=your_key_goes_here_123.",
    "```js\nconst token = process.env.SERVICE_TOKEN_2;\nrows[0](a.b);\n```",
  ].join("\n");
  const text = `\ufeff\n${skillFile("tidy", body, "allowed-tools:\u00a0[Read, Glob]\nlicense: MIT\n")}`.replaceAll(
    "\n",
    "\r\n",
  );
  expect(await check(text, { "tidy/references/my guide.md": "" })).toEqual([]);
  expect(await checkSkills(makePlace().home, resolve("samples/skills"))).toMatchObject({ findings: [] });
});

test.each([
  ["$2|$1|$3", `"a \\"b\\"" doesn't`, `doesn't|a "b"|`],
  ["$@ / $ARGUMENTS", "$1 $& 'x", "$1 $& 'x / $1 $& 'x"],
  ["#{1:-all} #{@:-none}", "", "all none"],
  ["#{@:2} #{@:1:2}", "a b c", "b c a b"],
  ["Review.", "this file", "Review.\n\nthis file"],
])("the template %j is filled", (template, typed, filled) => {
  expect(fillTemplate(template.replaceAll("#", "$"), typed)).toBe(filled);
});

test("the person's skill wins a name until it is switched off, and an assistant narrows the list", async () => {
  const { skills, workspace, home, grant, gather } = makePlace(
    { ".pi/skills/tidy/SKILL.md": skillFile("tidy", "Theirs."), ".pi/prompts/fix.md": "Fix $1." },
    {
      "skills/tidy/SKILL.md": skillFile("tidy", "Mine."),
      "skills/by-hand/SKILL.md": skillFile("by-hand", "Go.", "disable-model-invocation: true\n"),
    },
  );
  const mine = join(home.root, "skills/tidy/SKILL.md");
  expect((await gather()).expanders[0]("/fix it")).toBe("/fix it");

  await grant();
  const { expanders, instructions, warnings } = await gather();
  expect(expanders[0]("/fix it\n\n[Attached files]\n/a b")).toBe("Fix it.\n\n[Attached files]\n/a b");
  expect(expanders[0]("/skill:tidy now")).toMatch(/Mine\.\n<\/skill>\n\nnow$/);
  expect(expanders[0]("/skill:by-hand")).toContain("Go.");
  expect(instructions[0]).not.toContain("by-hand");
  expect(warnings).toMatchObject([{ layer: "skill", message: expect.stringContaining(`${mine} wins`) }]);
  expect((await skills.list(workspace)).items[2]).toMatchObject({
    source: "workspace",
    state: "shadowed",
    winner: mine,
  });

  skills.switch(mine, false);
  expect((await gather()).expanders[0]("/skill:tidy")).toContain("Theirs.");

  const narrowed = await gather({ assistant: { skills: [] } });
  expect(narrowed).toMatchObject({ instructions: [], readable: [] });
  expect(narrowed.expanders[0]("/skill:tidy")).toBe("/skill:tidy");
});

test("a link lends no credentials, none of Belay's home and, from a workspace, nothing outside it", async () => {
  const { home, userHome, workspace, grant, gather } = makePlace(
    {},
    { "SKILL.md": skillFile("belay"), "logs/SKILL.md": skillFile("logs") },
  );
  writeFiles(userHome, {
    ".ssh/SKILL.md": skillFile("ssh"),
    "SKILL.md": skillFile("all"),
    "good/SKILL.md": skillFile("good"),
    "far/SKILL.md": skillFile("far"),
  });
  mkdirSync(join(home.root, "skills"));
  mkdirSync(join(workspace, ".pi/skills"), { recursive: true });
  const targets = [home.root, home.logs, userHome, join(userHome, ".ssh"), join(userHome, "good")];
  for (const [index, target] of targets.entries()) symlinkSync(target, join(home.root, "skills", `link${index}`));
  symlinkSync(join(userHome, "far"), join(workspace, ".pi/skills/far"));

  await grant();
  const { readable, warnings } = await gather();
  expect(readable).toEqual([join(userHome, "good"), expect.stringMatching(/dist.skills.office$/)]);
  expect(warnings.map(({ code }) => code)).toEqual(Array(5).fill("UNREADABLE"));
});

test("a skill whose MCP server is switched off does without it, with a notice", async () => {
  const mcpServers = { "my.docs": { command: "x" }, db: { command: "x", disabled: true } };
  const skill = skillFile("look", "Call mcp__my_docs__search, then mcp__db__query.");
  const { gather } = makePlace({}, { "config.json": JSON.stringify({ mcpServers }), "skills/look/SKILL.md": skill });
  const [{ message }] = (await gather()).warnings;
  expect(message.match(/mcp__\w+/g)).toEqual(["mcp__db__query"]);
});

test("prose that is not quite YAML is read as text, and the checker still reports it", async () => {
  const { skills } = makePlace(
    {},
    {
      "skills/deck/SKILL.md": "---\ndescription: Slides. Use when: asked\n  for a deck\nname: other\n---\nGo",
      "prompts/fix.md": "---\nargument-hint: [number] [priority]\ndescription: Fix it\n---\nFix $1",
      "prompts/help.md": "Help me",
      "prompts/torn.md": "---\ndescription: a: b\nmodel: [\n---\nGo",
    },
  );
  expect((await skills.list()).items.slice(0, -1)).toMatchObject([
    {
      state: "on",
      description: "Slides. Use when: asked for a deck",
      findings: [
        { level: "error", code: "BAD_FRONT_MATTER", line: 2 },
        { code: "BAD_NAME", line: 4 },
      ],
    },
    { state: "on", description: "Fix it", argumentHint: "[number] [priority]" },
    { name: "help", findings: [{ code: "NAME_CONFLICT" }] },
    { name: "torn", state: "broken" },
  ]);
});
