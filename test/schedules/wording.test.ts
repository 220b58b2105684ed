import { expect, test, vi } from "vitest";
import { readTrigger } from "../../src/host/away/schedules/triggers.ts";

const NOW = Date.parse("2027-01-04T12:00:00+01:00");
const timeZone = "Europe/Berlin";
const PLAIN = ["0 9 * * *", "5 0,12,23 * * 1-5", "30 17 * * 1,3,5", "0 10 * * 0,6", "0 8 15 * *", "0 18 L * *"];

test.each([
  ["en", "Every Monday, Wednesday, and Friday at 5:30 PM"],
  ["zh-CN", "每周一、周三和周五 17:30"],
])("in %s, a schedule is edited in plain words, which read back as the same times", async (language, example) => {
  vi.doMock("../../src/client/text/languages.ts", () => ({ chosenLanguage: () => language }));
  vi.resetModules();
  await (await import("../../src/client/text/translate.ts")).loadCatalogue();
  const { toInput } = await import("../../src/client/away/schedules/wording.ts");
  const wordsFor = (cron: string) => toInput({ kind: "cron", cron, timeZone }).when?.normalize("NFKC");

  expect(wordsFor("30 17 * * 1,3,5")).toBe(example);
  expect(PLAIN.filter((cron) => wordsFor(cron) === cron)).toEqual([]);

  const inputs = [
    ...[...PLAIN, "0 9 1 * 1", "*/5 9-17 * * *"].map((cron) => ({ cron, timeZone })),
    ...["1m", "90m", "1h", "1d", "14d"].map((every) => ({ every })),
  ];
  for (const trigger of inputs.map((input) => readTrigger(input, NOW))) {
    expect(readTrigger(toInput(trigger), NOW)).toEqual(trigger);
  }
});
