import type { Home } from "../src/host/base/home.ts";
import { openLog } from "../src/host/base/log/log.ts";
import { createCopy } from "../src/host/conversations/library/copy.ts";
import { toRuns } from "../src/host/conversations/library/pi/runs.ts";
import { readSession } from "../src/host/conversations/library/pi/session.ts";
import { openDatabase } from "../src/host/store/open.ts";
import { Store } from "../src/host/store/store.ts";
import type { ConversationId } from "../src/protocol/ids.ts";

const ENGLISH = `the a of to and in is that for with file test server port error change build should function returns
  value request folder config because before after report table numbers summary missing check output`.split(/\s+/);
const CHINESE = "我们 文件 测试 服务 端口 错误 修改 的 了 配置 报告 数据 已经 可以 需要 检查 结果 问题".split(" ");

interface Seeding {
  messages: number;
  /** All in one by default. At most 25,000, as for an import. */
  perConversation?: number;
  workspace: string;
}

/** Fills a home with conversations of the route `local`, which can be continued. Message N ends in "(#N)". */
export async function seedHome(home: Home, seeding: Seeding): Promise<ConversationId[]> {
  const { messages, perConversation = messages, workspace } = seeding;
  const model = { id: "local", useModel: "m1", name: "local", baseUrl: "", platform: "custom" };
  const extra = { workspace, ownWorkspace: false, sessionMode: "default", network: false, model } as const;
  const store = new Store(openDatabase(home), openLog(home));
  const ids: ConversationId[] = [];

  try {
    for (let first = 0; first < messages; first += perConversation) {
      const { nodes } = readSession(sessionOf(first, Math.min(perConversation, messages - first)));
      const copy = { name: `Seeded ${ids.length + 1}`, agent: "builtin", extra, ...toRuns(nodes, [], () => "") };
      ids.push((await createCopy({ home, store }, async () => copy)).id);
    }
  } finally {
    store.close();
  }
  return ids;
}

export function sessionOf(first: number, count: number): string {
  const usage = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, totalTokens: 0, cost: { total: 0 } };
  const reply = {
    role: "assistant",
    api: "openai-completions",
    provider: "local",
    model: "m1",
    stopReason: "stop",
    usage,
  };

  const entries = Array.from({ length: count }, (_, index) => {
    const isReply = index % 2 === 1;
    const content = [{ type: "text", text: textOf(first + index, isReply ? 60 : 12) }];
    const message = { ...(isReply ? reply : { role: "user" }), content, timestamp: 0 };
    return { type: "message", id: `e${index}`, parentId: index === 0 ? null : `e${index - 1}`, message };
  });
  return [{ type: "session", version: 3 }, ...entries].map((line) => JSON.stringify(line)).join("\n");
}

/** Every fifth turn is in Chinese. */
function textOf(number: number, length: number): string {
  const [words, separator] = number % 10 < 2 ? [CHINESE, ""] : [ENGLISH, " "];
  let state = number + 1;
  const picked = Array.from({ length }, () => {
    state = (state * 48_271) % 2_147_483_647;
    return words[state % words.length];
  });
  return `${picked.join(separator)} (#${number})`;
}
