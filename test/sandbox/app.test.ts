import { join } from "node:path";
import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { writeFiles } from "../../src/testkit/folders.ts";
import { bash, say } from "../../src/testkit/model-server/script.ts";
import { callsOf, statesOf, userTexts, waitForOutcome } from "../recovery/steps.ts";
import { KEY, serve, uniqueSleep } from "./place.ts";

test("no process outlives its command, a timeout or Stop", async () => {
  const { sleep, alive } = uniqueSleep();
  const aliveAfterCalls = [];
  const counting = (step) => () => {
    aliveAfterCalls.push(alive());
    return step;
  };
  await using app = await startApp({
    script: [
      bash(`${sleep} & echo hi`),
      counting(bash(`${sleep} & ${sleep}`, { timeout: 1 })),
      counting(bash(`setsid ${sleep} & ${sleep}`)),
    ],
  });
  const id = await app.start("Go", { mode: "yolo" });
  await app.waitForSnapshot(id, (now) => callsOf(now).length === 3 && alive() === 2);
  await app.api.stopRun({ params: { conversationId: id } });

  expect(statesOf(await waitForOutcome(app, id, "stopped"))).toEqual(["completed", "failed", "canceled"]);
  expect([...aliveAfterCalls, alive()]).toEqual([0, 0, 0]);
  expect(app.model.requests[2].toolResults).toEqual([
    expect.stringMatching(/^hi\n.*background: true/s),
    expect.stringContaining("timed out after 1 s"),
  ]);
});

test("in YOLO a command sees no key, wider access asks and lasts one call, and a new hook is taken away", async () => {
  const { url, requests } = await serve((_, reply) => reply.end("pong"));
  await using app = await startApp({ env: { OPENAI_API_KEY: KEY } });
  writeFiles(app.home, { "secret.txt": KEY });
  writeFiles(app.userHome, { ".ssh/id_ed25519": KEY, "notes/old": "" });

  const ping = `node -e 'fetch("${url}").then((reply) => reply.text()).then(console.log)'`;
  const undo = `umount -l ${app.home} ~/.ssh; mount -o remount,rw,bind ~`;
  app.model.append(
    bash(`${undo}; env; cat /proc/1/environ ${app.home}/*.* ~/.ssh/*; touch ~/notes/first`),
    bash(`${ping} && touch ~/notes/second`, { hosts: [url], writable: "~/notes", reason: "To save the answer" }),
    bash(`touch ~/notes/third; ${ping}`),
    bash("git init -q && echo x > .git/hooks/pre-commit"),
    say("Done"),
  );
  const id = await app.start("Go", { mode: "yolo" });

  const approval = await app.waitForApproval(id);
  expect(JSON.stringify(approval)).toContain("To save the answer");
  expect(requests).toEqual([]);
  await app.answer(approval, "once");
  const { approvals } = await app.waitForSnapshot(id, ({ approvals: [next] }) => next?.items[0].wants);
  await app.answer(approvals[0], "deny");

  const [peek, granted, again, hook] = callsOf(await waitForOutcome(app, id, "finished"));
  expect(peek.resultDisplay).toContain("TMPDIR=/tmp");
  expect(JSON.stringify(app.model.requests.at(-1).messages)).not.toContain(KEY);
  expect(peek.resultDisplay).not.toContain(app.address.token);
  expect(granted.resultDisplay).toBe("pong\n");
  expect(again.resultDisplay).toMatch(/The person refused the connection/);
  expect(requests).toHaveLength(1);
  expect(["first", "second", "third"].filter((name) => app.exists(join(app.userHome, "notes", name)))).toEqual([
    "second",
  ]);

  expect(hook.alert.text).toContain("Belay took away .git/hooks/pre-commit");
  expect([app.exists(".git/HEAD"), app.exists(".git/hooks/pre-commit")]).toEqual([true, false]);
  expect(app.read(join(/kept in (\S+)\. /.exec(hook.alert.text)[1], "0-pre-commit"))).toBe("x\n");
  await app.cli(["effects", "restore", hook.operationId.slice(0, 8)]);
  expect(app.read(".git/hooks/pre-commit")).toBe("x\n");
  await expect(app.api.restoreAlert({ params: { operationId: hook.operationId } })).rejects.toThrow(
    "nothing to restore",
  );

  app.model.append(say("Understood"));
  await app.send(id, "Go on");
  await app.waitForSnapshot(id, ({ runs }) => runs[1]?.outcome);
  expect(userTexts(app.model.requests.at(-1))).toContainEqual(expect.stringContaining("has put back what was undone"));
});

test("a hook that a command left as Belay was killed is reported at the next start, with no further command", async () => {
  await using app = await startApp({ script: [bash("git init -q && echo x > .git/hooks/pre-commit && sleep 600")] });
  const id = await app.start("Go", { mode: "yolo" });
  await expect.poll(() => app.exists(".git/hooks/pre-commit"), { timeout: 30_000 }).toBe(true);
  await app.kill();
  await app.restart();

  const { alert, operationId } = callsOf(await app.waitForSnapshot(id, (now) => callsOf(now)[1]?.alert))[1];
  expect(alert.text).toContain("as Belay was interrupted, or since: .git/hooks/pre-commit (new)");
  await app.api.restoreAlert({ params: { operationId } });
  expect(app.exists(".git/hooks/pre-commit")).toBe(false);
});
