import { join } from "node:path";
import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { writeFiles } from "../../src/testkit/folders.ts";
import { bash, read, say } from "../../src/testkit/model-server/script.ts";

test("what one process grants or revokes holds in another, for file tools and commands alike", async () => {
  const steps = [bash("echo $COLOUR $(cat ~/notes/a.txt) > seen"), read("~/notes/a.txt"), say("Done")];
  await using app = await startApp({ script: [...steps, ...steps], env: { COLOUR: "teal" } });
  writeFiles(app.userHome, { "notes/a.txt": "plums", ".ssh/key": "" });
  await app.serve();
  const grant = (kind, value) => app.api.addGrant({ body: { kind, value, folder: app.workspace } });

  expect((await app.cli(["grants", "add", "read", "~/notes"])).code).toBe(0);
  await grant("env", "COLOUR");
  await app.waitForEnd(await app.start("Go", { mode: "auto" }));
  expect(app.read("seen")).toBe("teal plums\n");

  const listed = JSON.parse((await app.cli(["grants", "--json"])).stdout);
  const keys = [`read ${join(app.userHome, "notes")}`, "env COLOUR"];
  expect(listed).toMatchObject(keys.map((key) => ({ key, folder: app.workspace })));

  await app.api.revokeGrant({ params: { grantId: listed[1].id } });
  expect((await app.cli(["grants", "revoke", String(listed[0].id)])).code).toBe(0);
  const approval = await app.waitForApproval(await app.start("Again", { mode: "auto" }));
  expect([approval.items[0].tool, app.read("seen")]).toEqual(["read", "\n"]);

  await app.answer(approval, "always");
  await app.waitForEnd(approval.conversationId);
  expect(await app.api.listGrants()).toMatchObject([{ conversationId: approval.conversationId, folder: null }]);
  await app.api.deleteConversation({ params: { conversationId: approval.conversationId } });
  expect(await app.api.listGrants()).toEqual([]);

  for (const [kind, value, cause] of [
    ["read", "~/.ssh", "credentials"],
    ["read", "~/gone", "does not exist"],
    ["read", "notes", "not a full path"],
    ["write", "~", "narrower"],
    ["env", "A=1", "not a variable"],
    ["host", "example.com/page", "not a host"],
  ]) {
    await expect(grant(kind, value)).rejects.toThrow(cause);
  }

  // A backup does not bring back one that has been revoked since.
  const { id } = await grant("host", "example.com");
  await app.cli(["backup"]);
  await app.api.revokeGrant({ params: { grantId: id } });
  await app.stop();
  expect((await app.cli(["restore"])).code).toBe(0);
  expect(app.sql("SELECT * FROM grants")).toEqual([]);
});
