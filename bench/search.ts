// Measures search over 200,000 messages: npm run bench -- search
import { rmSync, statSync } from "node:fs";
import { openHome } from "../src/host/base/home.ts";
import { openLog } from "../src/host/base/log/log.ts";
import { search } from "../src/host/conversations/library/search.ts";
import { openDatabase } from "../src/host/store/open.ts";
import { Store } from "../src/host/store/store.ts";
import { cleanEnvironment, makeFolders } from "../src/testkit/folders.ts";
import { describeMachine, median } from "./figures.ts";
import { seedHome } from "./seed.ts";

const MESSAGES = 200_000;
const ROUNDS = 7;
const TARGET_MS = 100;

const folders = makeFolders();
const home = openHome(cleanEnvironment(folders));
const [oldest] = await seedHome(home, { messages: MESSAGES, perConversation: 200, workspace: folders.workspace });
const store = new Store(openDatabase(home), openLog(home));

const QUERIES = {
  rare: { text: "(#1234)" },
  absent: { text: "zebra" },
  common: { text: "the" },
  "three common words": { text: "server port error" },
  "common and rare": { text: "e (#1234)" },
  "common, in the oldest conversation": { text: "the", conversationId: oldest },
  "common, but never together": { text: "the 的" },
  "Chinese, one character": { text: "的" },
  "Chinese, two characters": { text: "端口" },
  "Chinese, two characters, absent": { text: "熊猫" },
  "Chinese, four characters": { text: "端口错误" },
};

const rows = Object.entries(QUERIES).map(([name, query]) => {
  const rounds = Array.from({ length: ROUNDS }, () => {
    const start = performance.now();
    const { messages } = search(store, query);
    return { hits: messages.length, ms: Number((performance.now() - start).toFixed(1)) };
  });
  return { name, hits: rounds[0]?.hits, firstMs: rounds[0]?.ms, medianMs: median(rounds.map(({ ms }) => ms)) };
});

store.close();
console.log(
  `${MESSAGES} messages, ${Math.round(statSync(home.databaseFile).size / 2 ** 20)} MiB, ${describeMachine()}`,
);
console.table(rows);
rmSync(folders.root, { recursive: true, force: true });
process.exitCode = rows.every(({ medianMs }) => medianMs < TARGET_MS) ? 0 : 1;
