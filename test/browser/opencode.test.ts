import { beforeAll, expect, test } from "vitest";
import { install } from "../../bench/peers/install.ts";
import { shareBrowser } from "../../src/testkit/browser.ts";
import { writeFiles } from "../../src/testkit/folders.ts";
import { call, say } from "../../src/testkit/model-server/script.ts";
import { opencode, startWithPeer } from "../agents/acp/peers.ts";
import { answer, card, composer, conversationUrl, finished, pickFolder, see, transcript } from "./steps.ts";

const openPage = shareBrowser();

beforeAll(async () => void (await install(opencode.release)), 300_000);

test("the real opencode edits a file after an approval in the page, and the edit is rewound", async () => {
  await using app = await startWithPeer(opencode, {
    files: { "app.conf": "host = local\nport = 80\n" },
    script: [call("edit", { filePath: "app.conf", oldString: "80", newString: "8080" }), say("Moved the port")],
  });
  const id = await app.start("Move the port", { agent: "opencode" });
  await using page = await openPage(conversationUrl(app, id));

  await card(page).getByRole("row", { name: "+ port = 8080" }).waitFor();
  expect(app.read("app.conf")).not.toContain("8080");
  await answer(page, "port = 8080");
  await see(page, "1 file changed");
  expect(app.read("app.conf")).toBe("host = local\nport = 8080\n");
  expect(await app.api.listEffects()).toMatchObject([{ tool: "edit", state: "completed" }]);

  await transcript(page).getByRole("button", { name: "Rewind…" }).click();
  await page.getByRole("dialog").getByRole("button", { name: "Rewind", exact: true }).click();
  await expect.poll(() => app.read("app.conf"), { timeout: 20_000 }).toBe("host = local\nport = 80\n");
}, 60_000);

test("with no route, the home page starts opencode on its own sign-in", async () => {
  await using app = await startWithPeer(opencode, { config: { routes: {} } });
  for (const [path, content] of Object.entries(opencode.signIn))
    writeFiles(app.userHome, { [path]: JSON.stringify(content) });
  app.model.steps.push(opencode.bash("printf made > made.txt"));
  await app.serve();
  await using page = await openPage(`${app.address.origin}/?token=${app.address.token}`);

  await page.getByRole("combobox", { name: /^Model:.*Its own sign-in/ }).waitFor();
  await pickFolder(page, app.workspace);
  await composer(page).fill("Make it");
  await composer(page).press("Enter");
  await answer(page, "printf made");
  await finished(page);
  expect(app.read("made.txt")).toBe("made");
}, 60_000);
