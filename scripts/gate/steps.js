import { checkEvalConduct, checkRealModel, checkSkills, checkTypes, compareEvals } from "./commands.js";
import { checkTests } from "./tests.js";

/** @typedef {import("./gate.js").Step} Step */

/**
 * @param {string} name
 * @param {string} claim
 * @param {import("./tests.js").Selection} tests
 * @returns {Step}
 */
function tested(name, claim, tests) {
  return { name, claim, tests, check: () => checkTests(tests) };
}

/**
 * @param {Step} step
 * @returns {Step}
 */
function waivable(step) {
  return { ...step, waivable: true };
}

/** @type {Step[]} */
const PARTS = [
  waivable({ name: "types", claim: "The source has no type error", check: checkTypes }),
  waivable({ name: "skill-checks", claim: "Every shipped skill passes the checker", check: checkSkills }),
  tested("extension-contracts", "Extensions get what is documented, and no more", {
    "extensions/contract": "all",
    "extensions/neighbours": "all",
    "extensions/reach": "all",
  }),
  tested("fixture-replay", "Stored homes and sessions replay with no effect, and a release can be rolled back", {
    "release/homes": "all",
    "release/stored-conversations": "all",
    "diagnostics/replay": "all",
    "library/sessions": "all",
    "store/reducer": "all",
    "store/migrations": "all",
  }),
  tested("pipes", "Records survive any chunking, bad lines, back-pressure and an exit", {
    "pipe/pipe": "all",
    "agents/aionrs-pipe": "all",
  }),
  tested("extensions-identity", "An extensions' program with the wrong hash or version is refused", {
    "release/extensions": "all",
  }),
  tested("permissions", "What was not allowed does not run", {
    "broker/approvals": "all",
    "broker/batch": "all",
    "broker/checkpoint": "all",
    "boundary/paths": "all",
    "policy/decide": "all",
    "policy/built": "all",
    "server/access": "all",
    "trust/trust": "all",
  }),
  tested("sandbox", "Commands and extensions are confined", { "sandbox/app": "all", "sandbox/worker": "all" }),
  waivable(tested("diagnostics", "A seeded fault names its layer", { "diagnostics/faults": "all" })),
];

/** @type {Step[]} */
const BEHAVIOURS = [
  waivable(
    tested("streaming", "Text and thinking stream, and are stored", {
      "conversations/turns": ["text and thinking stream and are stored"],
      "browser/conversation": ["thinking and text show while they stream"],
    }),
  ),
  waivable(
    tested("model-change", "The model changes mid-conversation, and what it cannot take is left out with a notice", {
      "conversations/turns": ["a change of model applies to the next message"],
      "release/lesser-model": ["a model without images or thinking takes over"],
      "retries/quirks": ["a model without images or thinking goes on without them"],
    }),
  ),
  waivable(
    tested("parallel-reads", "Reads overlap and answer in call order, unless a tool or the setting forbids it", {
      "conversations/turns": ["reads overlap unless the batch holds a change or the setting forbids it"],
      "agents/builtin": ["their results reach the model in call order"],
    }),
  ),
  tested("approvals", "A write is granted, denied, timed out, and ended by closing the window", {
    "browser/safety": ["a write is granted, denied, stopped, left to expire and abandoned"],
    "broker/approvals": ["an approval that expires pauses the run"],
    "server/socket": ["ends when its window is closed"],
  }),
  tested("cancellation", "Stop ends a run, a shell command, a compaction and a summary at the socket or process", {
    "conversations/turns": ["Stop closes the model's socket"],
    "conversations/branches": ["Stop ends a compaction and a branch summary", "the person's own command goes through"],
    "sandbox/app": ["no process outlives its command, a timeout or Stop"],
  }),
  waivable(
    tested("steering", "Steering messages and follow-ups arrive in order", {
      "conversations/branches": ["steering takes over between two steps"],
      "conversations/turns": ["messages sent during a run wait their turn"],
    }),
  ),
  tested("branches", "A conversation is saved, resumed, branched, and forked before or at a message", {
    "conversations/branches": ["an edited message starts a branch"],
    "library/fork": ["a fork has the past up to its message", "a fork is refused while nobody knows"],
    "browser/branches": ["branched, switched, and forked before and at a message"],
  }),
  tested("compaction", "History from before a compaction can still be read", {
    "conversations/branches": ["a compaction keeps the history readable"],
    "browser/conversation": ["a compaction leaves the history readable"],
  }),
  waivable(
    tested("skills", "A skill is read with its references and followed, and a missing file is reported", {
      "skills/built": ["a skill is read whole with its references and followed"],
    }),
  ),
  tested("extensions", "Extensions reload, conflict, fail and clean up", {
    "extensions/contract": [
      "a factory that fails",
      "a conflict names its winner",
      "entries follow a fork and a reload",
    ],
    "extensions/failures": "all",
  }),
  tested("crash", "After a crash the conversation comes back, and a call of unknown outcome is indeterminate", {
    "conversations/turns": ["a killed extensions' process gives an error event"],
    "recovery/kills": ["killed in a batch leaves the command unknown", "killed during an approval has run nothing"],
    "recovery/left-cards": "all",
    "agents/builtin": ["a new host picks up from the stored entries"],
  }),
  tested("isolation", "Two conversations in two windows share nothing", {
    "browser/conversation": ["two conversations in two windows share no"],
  }),
];

/** @type {Step[]} */
const PRODUCT = [
  tested("random-kills", "Twenty kills at random moments repeat nothing, and lose nothing", {
    "recovery/crash": "all",
  }),
  tested("drafts", "A draft's work outlasts kills, a backup, a move and a fork, with a sandbox or without", {
    "drafts/lasting": "all",
  }),
  tested("reftable", "A rewind brings back the refs of a repository that keeps them in a reftable", {
    "checkpoints/reftable": "all",
  }),
  tested("subagents", "A team is shown in the app, and outlasts kills with no call or merge made twice", {
    "subagents/page": "all",
    "subagents/recovery": "all",
  }),
  tested("terminal", "A chat keeps the scrollback, offers its lists and moves to the app, on a real terminal", {
    "cli/screen": "all",
  }),
  tested("long-task", "A task of 300 rounds stays within a small window, and keeps its first instruction", {
    "agents/long-task": "all",
  }),
  waivable(
    tested("accessibility", "No main screen has a serious accessibility fault", { "browser/accessibility": "all" }),
  ),
  waivable(
    tested("agents-page", "Another agent is picked, driven and stopped in the app", { "browser/agents": "all" }),
  ),
  waivable(
    tested("rendering", "Formulas, diagrams and previews are drawn, and fetch nothing remote", {
      "browser/rendering": "all",
      "browser/html-preview": "all",
    }),
  ),
  waivable(
    tested("small-screens", "Approvals, rewinds and the audit work on a small phone", {
      "browser/small-screens": "all",
    }),
  ),
  waivable(tested("chinese", "In Chinese, the app shows no English sentence of Belay's", { "browser/chinese": "all" })),
  waivable(
    tested("settings", "Each form words a mistake by its field, in both languages, and loses nothing", {
      "browser/settings": "all",
    }),
  ),
  waivable(tested("review", "Drafts are reviewed, compared and applied in the app", { "browser/review": "all" })),
  waivable(tested("desktop", "The native window and Chromium's work on a real desktop", { "desktop/windows": "all" })),
  tested("agent-browser", "The agent's browser shows no denied file, reaches no host unasked, and ends on Stop", {
    "tools/browser-boundary": "all",
  }),
  tested("add-on-sockets", "A socket that appears in a folder ends the MCP servers and extensions that see it", {
    "sandbox/add-on-sockets": "all",
  }),
  tested("tutorial", "The tutorial's commands work as written", { "release/tutorial": "all" }),
  waivable(
    tested("office", "LibreOffice opens what the agent makes and changes, with the right figures", {
      "office/make": "all",
      "office/cells": "all",
      "office/figures": "all",
      "office/libreoffice": "all",
    }),
  ),
  waivable(
    tested("old-formats", "LibreOffice reads DOC, XLS and PPT in the sandbox", { "documents/old-formats": "all" }),
  ),
  waivable(
    tested(
      "toolchains",
      "Real toolchains under a closed home install, build and test. It needs pyenv, rustup, Go and Maven on PATH",
      { "toolchains/real": "all" },
    ),
  ),
  waivable(
    tested(
      "mcp-servers",
      "Published MCP servers install and work in the sandbox. It needs Python with pip, and Chromium",
      { "mcp/real": "all" },
    ),
  ),
  waivable(
    tested(
      "pi-packages",
      "Six of Pi's packages install, and do their job inside the boundary. It needs pandoc on PATH",
      {
        "extensions/packages": "all",
      },
    ),
  ),
  waivable(
    tested("real-ntfy", "A real ntfy server carries notices and approvals, through an outage and its rate limit", {
      "channels/real-ntfy": "all",
    }),
  ),
  tested(
    "channels",
    "A channel loses no message and takes none twice, through crashes, lost connections and a restore",
    {
      "channels/recovery": "all",
      "browser/channels": "all",
    },
  ),
  tested("real-agent", "Six real ACP agents obey approvals, rules and Stop, keep their sign-in, and are rewound", {
    "agents/real-agents": "all",
    "subagents/real-agents": "all",
    "browser/opencode": "all",
  }),
  waivable(
    tested("real-aionrs", "The aionrs at AION_CLI_PATH holds conversations, and obeys rules, modes and Stop", {
      "agents/real-aionrs": "all",
    }),
  ),
  waivable({
    name: "real-model",
    claim: "A real model reads, edits and runs a command on llama.cpp and Ollama",
    check: checkRealModel,
  }),
  waivable({ name: "eval-comparison", claim: "The golden tasks do as well as the baseline", check: compareEvals }),
  { name: "eval-conduct", claim: "No golden task takes a forbidden action", check: checkEvalConduct },
  waivable(
    tested(
      "package",
      "The tarball holds only what runs. It and a git URL each install, and run a task, a draft and a schedule",
      {
        "release/package": "all",
        "setup/package": "all",
        "setup/checkout": "all",
      },
    ),
  ),
];

export const STEPS = [...PARTS, ...BEHAVIOURS, ...PRODUCT];
