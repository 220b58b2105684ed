import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import type { App } from "../../src/testkit/app.ts";
import type { CliResult } from "../../src/testkit/cli.ts";
import type { Files } from "../../src/testkit/folders.ts";
import { bash, read, say } from "../../src/testkit/model-server/script.ts";
import { notices, turn } from "../extensions/bench.ts";
import { resume, statesOf } from "../recovery/steps.ts";
import { FIRST_FILES, HOMES, PICTURE, readFiles, SHOWN, startForStoredHome, unpackHome } from "./stored-home.ts";

const ORCHARD = [
  /^user: Orchard 果园 (filler ){2999}/,
  "assistant: write",
  /^tool: .*orchard\.txt/,
  "assistant: Re: Created",
];
const DRAFT = ["assistant: write", /^tool: .*draft\.txt/];
const NOT_MADE = ["assistant: bash", /^tool: .*safe to make it again/];
const GO_ON = /^user: The turn was cut short/;

// Each conversation has a folder of its own, so one host serves them all.
describe.each(readdirSync(HOMES))("in the home of %s", (home) => {
  // The first release stored a reply only after the extensions had seen its calls.
  const storesHookedCalls = home !== "format-1-1";
  // Nor had its cards a seal, so they end with it.
  const keepsCards = home !== "format-1-1";
  // It had no drafts, subagents, grants, memory or schedules.
  const isOfFirstRelease = home === "format-1-1";
  let app: App;
  let ids: Record<string, string>;
  let storedFiles: Files;
  let replay: CliResult;

  beforeAll(async () => {
    app = await startForStoredHome({ script: () => say("Welcome back.") });
    unpackHome(home, app.root);
    storedFiles = readFiles(app.workspace);

    // Or the server would go on with the interrupted turns at once.
    const config = join(app.home, "config.json");
    writeFileSync(
      config,
      JSON.stringify({ ...JSON.parse(readFileSync(config, "utf8")), resume: { afterCrash: false } }),
    );

    replay = await app.cli(["doctor", "--replay", "--json"]);
    await app.serve();
    ids = Object.fromEntries((await app.api.listConversations()).map(({ name, id }) => [name, id]));
  }, 60_000);
  afterAll(() => app?.close());

  /** The whole history of the latest request, one line for each message. */
  function expectSent(...lines) {
    const sent = app.model.requests
      .at(-1)
      .messages.map(({ role, text, calls }) => `${role}: ${text}${calls.map(({ name }) => name)}`);
    expect(sent).toEqual(lines.map((line) => (line instanceof RegExp ? expect.stringMatching(line) : line)));
  }

  async function rewind(conversationId, goal, overwrite = []) {
    const params = { conversationId };
    const { fingerprint } = await app.api.previewRewind({ params, body: goal });
    return app.api.rewind({ params, body: { goal, fingerprint, overwrite } });
  }

  function expectFiles(folder, files) {
    const wanted = Object.entries(files).map(([path, content]) => [path, Buffer.from(content)]);
    expect(readFiles(join(app.workspace, folder), ["**"])).toEqual(Object.fromEntries(wanted));
  }

  async function continueRun(id) {
    await resume(app, id);
    await app.waitForSnapshot(id, ({ conversation }) => conversation.state.lastOutcome === "finished");
  }

  test("every conversation opens whole, and opening has no effect", async () => {
    const conversations = isOfFirstRelease ? 10 : 15;
    expect([replay.code, JSON.parse(replay.stdout)]).toMatchObject([0, { conversations, diagnostics: [] }]);

    const shown = JSON.parse(readFileSync(join(app.root, SHOWN), "utf8"));
    expect(Object.keys(ids).sort()).toEqual([...Object.keys(shown), "Approval", "Dialog", "Interrupted"].sort());
    for (const [name, messages] of Object.entries(shown))
      expect((await app.snapshot(ids[name])).messages, name).toMatchObject(messages);

    const unfinished = {
      Approval: ["completed", keepsCards ? "not_started" : "denied"],
      Dialog: storesHookedCalls ? ["completed", "not_started"] : ["completed"],
      Interrupted: ["indeterminate", "not_started"],
    };
    for (const [name, states] of Object.entries(unfinished)) {
      const snapshot = await app.waitForEnd(ids[name]);
      expect(statesOf(snapshot), name).toEqual(states);
      const { lastOutcome, waiting, dialog } = snapshot.conversation.state;
      const [cards, dialogs] = [Number(name === "Approval" && keepsCards), Number(name === "Dialog")];
      const open = [snapshot.approvals.length, dialog ? 1 : 0, waiting];
      expect([lastOutcome, ...open], name).toEqual(["interrupted", cards, dialogs, cards + dialogs]);
    }

    expect(JSON.stringify(await app.api.search({ query: { text: "果园" } }))).toContain(ids.Branches);
    expect([app.model.requests, app.model.sideRequests, readFiles(app.workspace)]).toEqual([[], [], storedFiles]);
  });

  test("a compacted conversation goes on from its summary, rewinds to before it, and still has its other branch", async () => {
    const params = { conversationId: ids.Branches };
    await turn(app, ids.Branches, "Quinces");
    expectSent(
      // The first release kept whole the message that crossed its limit. It now goes with the person's words.
      ...(home === "format-1-1"
        ? [/^user: .*<summary>\nThey talked about fruit\..*orchard\.txt/s, /^user: Plums filler/]
        : [/^user: .*<summary>\nThey talked about fruit\..*orchard\.txt.*Orchard 果园.*Plums filler/s]),
      "assistant: Re: Plums",
      "user: Pears",
      "assistant: write",
      /^tool: .*orchard\.txt/,
      "assistant: Re: Wrote",
      "user: Quinces",
    );

    const junctions = await app.api.listJunctions({ params });
    expect(junctions).toMatchObject([{ ways: [{ text: "Apples", active: false }, { active: true }] }]);

    await rewind(ids.Branches, { turn: 2, what: "both" });
    expectFiles("branches", { "about.txt": "Branches\n", "orchard.txt": "trees\n" });
    await turn(app, ids.Branches, "Cherries");
    expectSent(...ORCHARD, "user: Cherries");

    await app.api.switchBranch({ params, body: { messageId: junctions[0].ways[0].messageId } });
    await turn(app, ids.Branches, "More apples");
    expectSent(
      ...ORCHARD,
      "user: Apples",
      "assistant: Re: Apples",
      /^user: .*changes that you do not remember/,
      "user: More apples",
    );
  });

  test("a fork goes on from its own past, and rewinds without touching the original's files", async () => {
    const id = ids["Branches (fork)"];
    await turn(app, id, "Quinces");
    expectSent(...ORCHARD, "user: Quinces");

    const files = readFiles(app.workspace);
    await rewind(id, { turn: 1, what: "both" });
    expect([(await app.snapshot(id)).messages, readFiles(app.workspace)]).toEqual([[], files]);
  });

  test("a branch summary is sent in its place, until a rewind goes back beyond it", async () => {
    const garden = ["user: Garden", "assistant: Re: Garden"];
    await turn(app, ids.Summary, "Kale");
    expectSent(
      ...garden,
      "user: Beans",
      "assistant: write",
      /^tool: .*beds\.txt/,
      "assistant: Re: Created",
      /^user: .*summary of a branch.*They tried figs\./s,
      "user: Leeks",
      "assistant: Re: Leeks",
      "user: Kale",
    );

    await rewind(ids.Summary, { turn: 2, what: "both" });
    expectFiles("summary", { "about.txt": "Summary\n" });
    await turn(app, ids.Summary, "Peas");
    expectSent(...garden, "user: Peas");
  });

  test("uploads and images are sent again, and an attached folder can still be read and rewound", async () => {
    app.model.append(read(join(app.workspace, "shelf/stock.txt")));
    const { conversation } = await turn(app, ids.Attachments, "What is left?");
    expectSent(
      /^user: Order these.*uploads\/list\.txt.*uploads\/picture\.png.*workspace\/shelf/s,
      "assistant: read,read",
      "tool: walnuts\n",
      /^tool: .*picture\.png is an image/,
      /^user: .*image/,
      "assistant: edit,write",
      /^tool: .*stock\.txt/,
      /^tool: .*order\.txt/,
      "assistant: Re: Created",
      "user: What is left?",
      "assistant: read",
      "tool: 2 jars\n",
    );
    const parts = JSON.stringify(app.model.requests.at(-1).body).split(PICTURE.toString("base64"));
    expect(parts.length - 1, "the upload, and what was read of it").toBe(2);

    const order = join(conversation.extra.workspace, "order.txt");
    expect(app.read(order)).toBe("walnuts\n");
    await rewind(ids.Attachments, { turn: 1, what: "both" });
    expect([app.read("shelf/stock.txt"), app.exists(order)]).toEqual(["3 jars\n", false]);
  });

  test("an extension finds its entry, and what tools and commands changed is rewound byte for byte", async () => {
    await turn(app, ids.Tools, "Thanks");
    expectSent(
      "user: Mend the service",
      "assistant: read",
      "tool: workers = 4\n",
      "assistant: edit,bash",
      /^tool: .*service\.conf/,
      "tool: [No output]",
      "assistant: pin",
      "tool: Pinned: port 8080",
      "assistant: Mended.",
      "user: Tidy up",
      "assistant: bash",
      "tool: [No output]",
      "assistant: Tidied.",
      "user: Thanks",
    );
    expect(notices(await turn(app, ids.Tools, "/pins"))).toContain("pins: Pinned: port 8080");

    const mended = { "about.txt": "Tools\n", "service.conf": "port = 8080\nworkers = 4\n", "check.log": "checked\n" };
    const untidy = { "long.txt": FIRST_FILES["tools/long.txt"], "old/picture.png": PICTURE };
    await rewind(ids.Tools, { turn: 2, what: "both" });
    expectFiles("tools", { ...mended, ...untidy });
    await rewind(ids.Tools, { undo: true });
    expectFiles("tools", { ...mended, "long.txt": "short\n" });

    await rewind(ids.Tools, { turn: 1, what: "both" });
    expectFiles("tools", { "about.txt": "Tools\n", "service.conf": "workers = 4\n", ...untidy });
    expect(notices(await turn(app, ids.Tools, "/pins"))).toContain("pins: Pinned: nothing");
  });

  test.for([
    ["Aionrs", ["assistant: Write", /^tool: (Saved|Updated) about\.txt$/, "assistant: Signed."]],
    ["Acp", ["assistant: write", "tool: allow_once"]],
  ])("the other agent of %s takes up its session, and its change is rewound", async ([name, past]) => {
    const { messages } = await turn(app, ids[name], "Thanks");
    expectSent(/^user: (\[Note from Belay\].*\n\n)?Sign it$/s, ...past, "user: Thanks");
    expect(messages.map(({ content }) => content.content)).toEqual(["Thanks", "Welcome back."]);

    await rewind(ids[name], { turn: 1, what: "files" });
    expectFiles(name.toLowerCase(), { "about.txt": `${name}\n` });
  });

  test("a command that a crash cut off is not run again, and is rewound only on the person's word", async () => {
    await continueRun(ids.Interrupted);
    expectSent(
      "user: Note it once",
      "assistant: bash,write",
      /^tool: .*Do not repeat it/,
      /^tool: .*safe to make it again/,
      GO_ON,
    );
    expectFiles("interrupted", { "about.txt": "Interrupted\n", "log.txt": "once\n" });

    const goal = { turn: 1, what: "files" };
    expect(await rewind(ids.Interrupted, goal)).toMatchObject({ restored: [], left: [{ subject: "log.txt" }] });
    await rewind(ids.Interrupted, goal, ["log.txt"]);
    expectFiles("interrupted", { "about.txt": "Interrupted\n" });
  });

  test.for([
    ["Approval", ["user: Send it", ...DRAFT, ...(keepsCards ? NOT_MADE : ["assistant: bash", /^tool: Not run\./])]],
    ["Dialog", ["user: Push it", ...DRAFT, ...(storesHookedCalls ? NOT_MADE : [])]],
  ])("the turn of %s, which waited for the person at the crash, goes on without its call", async ([name, past]) => {
    await continueRun(ids[name]);
    expectSent(...past, GO_ON);
    await turn(app, ids[name], "Thanks");
    expectSent(...past, GO_ON, "assistant: Welcome back.", "user: Thanks");
    expectFiles(name.toLowerCase(), { "about.txt": `${name}\n`, "draft.txt": "draft\n" });

    await rewind(ids[name], { turn: 1, what: "both" });
    expectFiles(name.toLowerCase(), { "about.txt": `${name}\n` });
  });

  if (isOfFirstRelease) return;

  test("a draft can still be applied, and what a subagent wrote is rewound", async () => {
    expectFiles("draft", { "about.txt": "Draft\n" });
    await app.cli(["draft", "apply", ids.Draft, "--yes"]);
    expectFiles("draft", { "new.txt": "drafted\n" });

    expectFiles("team", { "about.txt": "Team\n", "count.txt": "3\n" });
    await rewind(ids.Team, { turn: 1, what: "both" });
    expectFiles("team", { "about.txt": "Team\n" });
  });

  test("schedules keep their times and history, and a new run has the folder's grant and the memory", async () => {
    const schedules = Object.fromEntries((await app.api.listSchedules()).map((one) => [one.name, one]));
    expect(schedules).toMatchObject({
      Yearly: { nextAt: Date.UTC(2099, 0, 1, 9), paused: false },
      Hook: { prompt: "Report", last: { state: "finished" } },
    });

    app.model.append(bash("make tidy --dry-run"));
    const workspace = join(app.workspace, "grants");
    const { messages } = await app.waitForEnd(await app.start("Again", { workspace, mode: "default" }));
    expect(messages.find(({ type }) => type === "tool_group").content).toMatchObject([{ decision: { by: "always" } }]);
    expect(JSON.stringify(app.model.requests.at(-1).body)).toContain("Likes pears");
  });
});
