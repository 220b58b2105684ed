import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { bash, read, reply, say, write } from "../../src/testkit/model-server/script.ts";
import { fixture, open } from "../documents/bench.ts";
import { workbench } from "../tools/bench.ts";

const CONTENT = "# Sales\n## North leads\n- By **far**\n```chart\n| Region | Revenue |\n| North | 1,200 |\n```\n";

test("with no Node on PATH, a ready assistant finds the skill, and makes a report and a deck in the sandbox", async () => {
  await using app = await startApp({
    script: [
      ({ system }) => reply(read(/First read (.+)/.exec(system)[1]), write("Report.DOCX", CONTENT)),
      write("/tmp/a.md", CONTENT),
      bash(
        'PATH=$(dirname "$(command -v belay-office)"); belay-office make /tmp/a.md report.docx && belay-office make /tmp/a.md deck.pptx; : >"$PATH/x"',
      ),
      reply(read("report.docx"), read("deck.pptx")),
      say("Done"),
    ],
  });
  const { code } = await app.run(["Write it up", "--assistant", "documents", "--mode", "auto"]);
  const { system, messages } = app.model.requests.at(-1);
  const [skill, refusal, , made, report, deck] = messages.filter(({ role }) => role === "tool").map(({ text }) => text);

  expect(code).toBe(0);
  expect(system).toContain("You write and edit documents");
  expect(/The skill office.*/.exec(system)[0].length).toBeLessThan(450);
  expect(skill).toContain("belay-office replace");
  expect(refusal).toContain("belay-office make notes.md FILE.docx");
  expect(app.exists("Report.DOCX")).toBe(false);
  expect(made).toMatch(/Made report.docx.*Made deck.pptx: 2 slides.*Read-only file system/s);
  for (const text of [report, deck]) expect(text).toMatch(/North leads.*By far.*North.*1,?200/s);
});

test.each(["a.docx", "A.XlsX", "a.pptx", "a.pdf", "a.odt", "a.xls"])("no text is written to %s", async (path) => {
  const bench = workbench({ [path]: "old" });

  await expect(bench.say("write", { path, content: "new", encoding: "utf-8" })).rejects.toThrow("not a text file");
  await expect(bench.say("edit", { path, edits: [{ oldText: "old", newText: "new" }] })).rejects.toThrow(
    "not a text file",
  );
  await bench.say("write", { path: `${path}.md`, content: "new" });
});

test("without LibreOffice, the agent is told how to get it", async () => {
  await expect(open(fixture("report.docx")).read({ asImage: true })).rejects.toThrow("apt-get install libreoffice");
});

test("the person's assistant takes the place of a ready one, and one that is off is not offered", async () => {
  const assistants = { data: { name: "Night shift", instructions: "Count sheep." }, review: { off: true } };
  await using app = await startApp({ config: { assistants }, script: [say("One"), say("Two")] });

  expect((await app.run(["Go", "--assistant", "review"])).stderr).toContain("Use one of: research, documents, data.");
  await app.run(["Go", "--assistant", "night Shift"]);
  expect(await app.run(["More", "--continue", "--assistant", "DATA"])).toMatchObject({ code: 0, stdout: "Two\n" });
  expect(app.model.requests[0].system).toContain("Count sheep.");
  expect(app.model.requests[0].system).not.toContain("You analyse data");
});
