import { rmSync } from "node:fs";
import { onTestFinished } from "vitest";
import { openHome } from "../../src/host/base/home.ts";
import { openDatabase } from "../../src/host/store/open.ts";
import { Store } from "../../src/host/store/store.ts";
import { cleanEnvironment, makeFolders } from "../../src/testkit/folders.ts";

export const log = { info() {}, warn() {}, error() {} };

export function makeHome() {
  const folders = makeFolders();
  onTestFinished(() => rmSync(folders.root, { recursive: true, force: true }));
  return openHome(cleanEnvironment(folders));
}

export function withStore(home, work, migrations = undefined) {
  const store = new Store(openDatabase(home, migrations), log);
  try {
    return work(store);
  } finally {
    store.close();
  }
}

export function addConversation(store, name) {
  const conversationId = crypto.randomUUID();
  const extra = { workspace: "/nowhere", sessionMode: "yolo", model: { useModel: "m1" } };
  store.append({ conversationId }, { type: "conversation.created", name, agent: "builtin", extra });
  return conversationId;
}

export const namesIn = (home) => withStore(home, (store) => store.conversations.list().map(({ name }) => name));

export function failureOf(work) {
  try {
    work();
  } catch (error) {
    if (error.failure) return error.failure;
    throw error;
  }
  throw new Error("It did not fail");
}
