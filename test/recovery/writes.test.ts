import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test, vi } from "vitest";
import { builtinHistory } from "../../src/host/agents/builtin/history.ts";
import { closeRun } from "../../src/host/conversations/closing.ts";
import { openDatabase } from "../../src/host/store/open.ts";
import { Store } from "../../src/host/store/store.ts";
import { saveFile, sha256 } from "../../src/host/tools/files/save.ts";
import { addConversation, log, makeHome } from "../store/home.ts";

const crash = vi.hoisted(() => ({ at: "", reached() {} }));

// The real save runs up to the chosen side of its rename, and then never goes on, as if its process had died.
vi.mock("../../src/host/base/locks.ts", async (original) => {
  const real = await original();
  async function whileLocked(file, rename) {
    if (crash.at === "after") await real.whileLocked(file, rename);
    await new Promise((never) => crash.reached(never));
  }
  return { ...real, whileLocked };
});

/** Holds the frozen saves, whose open folders would otherwise be collected with a warning. */
const frozen = [];

function startWrite(store, evidence) {
  const conversationId = addConversation(store, "Write");
  const [runId, messageId, operationId] = Array.from({ length: 3 }, () => crypto.randomUUID());
  const emit = (body) => store.append({ conversationId, runId, turn: 1 }, body);
  const call = { callId: "c1", name: "write", description: "notes.txt", status: "Executing", resultDisplay: "" };
  const body = { type: "tool_group", content: [call] };
  const message = { role: "assistant", content: [{ type: "toolCall", id: "c1", name: "write" }] };

  emit({ type: "run.started", askedIn: messageId });
  emit({ type: "message.added", messageId, msgId: "m", position: "left", status: "work", body });
  store.entries.append(conversationId, { type: "message", id: "e1", parentId: null, message }, messageId);
  store.entries.setLeaf(conversationId, "e1");
  emit({ type: "call.started", messageId, index: 0, toolCallId: "c1", tool: "write", operationId, evidence });
  return { conversationId, operationId };
}

test.each([
  { at: "before", old: "old", state: "not_started", content: "old", told: "safe to make it again" },
  { at: "before", old: null, state: "not_started", content: null, told: "safe to make it again" },
  { at: "after", old: "old", state: "completed", content: "new", told: "Wrote it" },
  { at: "after", old: null, state: "completed", content: "new", told: "Wrote it" },
  { at: "after", old: "old", since: "mine", state: "indeterminate", content: "mine", told: "Do not repeat it" },
])("a crash $at the rename, over $old, settles as $state", async ({ at, old, since, state, content, told }) => {
  const home = makeHome();
  const store = new Store(openDatabase(home), log);
  const workspace = join(dirname(home.root), "workspace");
  const path = join(workspace, "notes.txt");
  if (old) writeFileSync(path, old);

  const evidence = { path, before: old && sha256(old), after: sha256("new"), summary: "Wrote it" };
  const { conversationId, operationId } = startWrite(store, evidence);
  frozen.push(
    await new Promise((reached) => {
      Object.assign(crash, { at, reached });
      saveFile(Buffer.from("new"), evidence, { id: operationId, signal: new AbortController().signal }, home.locks);
    }),
  );
  expect(readdirSync(workspace).some((name) => name.endsWith(".tmp"))).toBe(at === "before");
  if (since) writeFileSync(path, since);

  const driver = { history: builtinHistory(store) };
  await closeRun(
    store,
    driver,
    store.runs.last(conversationId),
    { outcome: "interrupted" },
    { async takeCheckpoint() {} },
  );

  expect(store.ledger.list()).toMatchObject([{ state }]);
  expect(store.entries.all(conversationId).at(-1)).toContain(told);
  expect(readdirSync(workspace)).toEqual(content ? ["notes.txt"] : []);
  expect(existsSync(path) ? readFileSync(path, "utf8") : null).toBe(content);
  store.close();
});
