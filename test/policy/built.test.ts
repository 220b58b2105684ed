import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { bash, reply, say } from "../../src/testkit/model-server/script.ts";

test("a rule allows its command and nothing joined to it, and always asks once but never for a destructive call", async () => {
  const joined = [" && touch m", "; touch m", "\ntouch m", " $(touch m)", " > m"].map((rest) => `git status${rest}`);
  const disguised = [...joined, "bash -c 'git status; touch m'"];
  const [append, remove] = [bash("echo x >> log"), bash("rm -f a")];
  await using app = await startApp({
    config: { rules: [{ tool: "bash", match: "git status", decision: "allow" }] },
    script: [
      reply(bash("git status"), ...disguised.map((command) => bash(command)), bash("sqlite3 a.db 'DROP TABLE t'")),
      reply(append, remove),
      reply(append, remove),
      say("Done"),
    ],
  });
  const conversationId = await app.start("Go");
  const answer = async (last, choice) => {
    const { approvals } = await app.waitForSnapshot(
      conversationId,
      ({ approvals: [next] }) => next && next.id !== last?.id,
    );
    await app.answer(approvals[0], choice);
    return approvals[0];
  };

  const first = await answer(undefined, "deny");
  expect(first.items.slice(0, -1).map(({ target }) => target)).toEqual(disguised);
  expect(first.items.at(-1)).toMatchObject({
    risk: "destructive",
    reasons: [{ text: expect.stringContaining("drops") }],
  });

  const second = await answer(first, "always");
  expect(second.items.map(({ always }) => always)).toEqual(["exactly `echo x >> log`", undefined]);
  expect((await answer(second, "deny")).items).toMatchObject([{ target: "rm -f a" }]);
  await app.waitForEnd(conversationId);

  expect([app.exists("m"), app.read("log")]).toEqual([false, "x\nx\n"]);
  const audit = await app.api.getAudit({ params: { conversationId } });
  expect(audit[0].call.decision).toEqual({ allowed: true, by: "rule", detail: "allow bash git status" });
  expect(audit.at(-2).call.decision.by).toBe("always");
});
