import { join } from "node:path";
import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { hang, reply, say, write } from "../../src/testkit/model-server/script.ts";
import { waitFor } from "../../src/testkit/wait.ts";

const PROMPT_SHOWN = "\x1b[?2004h";

test("a chat in a terminal takes a paste, an approval, Ctrl-C, a shell command and another model", async () => {
  const script = [write("plan.txt", "pick"), say("Written."), reply(say("Slowly"), hang()), say("Seen.")];
  await using app = await startApp({ script });
  const chat = app.spawn(["chat"], { terminal: true });
  let prompts = 0;
  async function enter(keys) {
    prompts += 1;
    await waitFor(
      () => `a prompt in ${chat.text}`,
      () => chat.stdout.split(PROMPT_SHOWN).length > prompts,
    );
    chat.type(keys);
  }

  await enter("never mind\x03\x1b[200~Write\ra plan\x1b[201~\r");
  await chat.waitForOutput("Allow?");
  chat.type("y\r");
  await enter("Go on\r");
  await chat.waitForOutput("Slowly");
  chat.type("\x03");
  await enter("!echo $((6 * 7))\r");
  await enter("/mode wild\r");
  await enter("/model local/m2\r");
  await enter("Look\r");
  await enter("\x04");

  expect((await chat.waitForExit()).code).toBe(0);
  expect(app.read("plan.txt")).toBe("pick");
  expect(chat.text).toMatch(/Written\..*Stopped\. To go on: \/continue.*42.*Use one of default.*Seen\./s);
  expect(app.model.requests[0].messages[0].text).toBe("Write\na plan");
  expect(app.model.requests.at(-1).model).toBe("m2");
  expect(JSON.stringify(app.model.requests.at(-1).messages)).toContain("Its result:\\n42");
});

test("run takes an assistant, a thinking level and attachments, and a piped chat goes on from there", async () => {
  const config = { assistants: { picker: { model: "local/m2" } } };
  const files = { "list.txt": "plums", "more/a": "" };
  await using app = await startApp({ script: [say("One"), say("Two"), say("Three")], config, files });

  await app.run(["Go", "--assistant", "picker", "--thinking", "LOW", "--attach", "list.txt", "--attach", "more"]);
  const [{ id, extra }] = app.sql("SELECT id, extra FROM conversations");
  const attachedDirs = [join(app.workspace, "more")];
  expect(JSON.parse(extra)).toMatchObject({ thinking: "low", model: { useModel: "m2" }, attachedDirs });

  const upload = join(app.home, "conversations", id, "uploads/list.txt");
  expect(app.read(upload)).toBe("plums");
  expect(app.model.requests[0].messages[0].text).toContain(upload);

  const chat = await app.cli(["chat", "--conversation", id.slice(0, 6)], { stdin: "\ufeffAgain\r\n\r\nOnce more\r\n" });
  expect(chat).toMatchObject({ code: 0, stdout: "Two\nThree\n" });
  expect((await app.cli(["Fix the tests"])).stderr).toContain("belay run");
});
