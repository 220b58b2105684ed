import { expect, onTestFinished, test, vi } from "vitest";
import { fireDue } from "../../src/host/away/schedules/firings.ts";
import { Schedules } from "../../src/host/away/schedules/schedules.ts";
import { scheduleTool } from "../../src/host/away/schedules/tool.ts";
import { nextTime, readTrigger } from "../../src/host/away/schedules/triggers.ts";
import { openDatabase } from "../../src/host/store/open.ts";
import { Store } from "../../src/host/store/store.ts";
import { log, makeHome } from "../store/home.ts";

const timeZone = "Europe/Berlin";
const NOW = Date.parse("2027-01-04T12:00:00+01:00");
const HOUR = 3_600_000;
const once = (time) => ({ kind: "once", at: Date.parse(time) });

test.each([
  ["every weekday at 9", { cron: "0 9 * * 1-5" }],
  ["Every day at 6:30 PM", { cron: "30 18 * * *" }],
  ["daily at noon", { cron: "0 12 * * *" }],
  ["every day at 9am and 5pm", { cron: "0 9,17 * * *" }],
  ["Mondays and Thursdays at 17:30", { cron: "30 17 * * 1,4" }],
  ["every sat, sun at 12am", { cron: "0 0 * * 6,0" }],
  ["on the 15th of every month at 8", { cron: "0 8 15 * *" }],
  ["*/5 * * * *", { cron: "*/5 * * * *" }],
  ["every 2 hours", { seconds: 7200 }],
  ["hourly", { seconds: 3600 }],
  ["every 1h 30m", { seconds: 5400 }],
  ["in 10 minutes", once("2027-01-04T12:10:00+01:00")],
  ["tomorrow at 8am", once("2027-01-05T08:00:00+01:00")],
  ["at 9:15", once("2027-01-05T09:15:00+01:00")],
  ["2027-07-01 at 09:00", once("2027-07-01T09:00:00+02:00")],
  ["每个工作日上午9点", { cron: "0 9 * * 1-5" }],
  ["每周一、周五下午5点半", { cron: "30 17 * * 1,5" }],
  ["every night at 11:30", { cron: "30 23 * * *" }],
  ["nightly at 2", { cron: "0 2 * * *" }],
  ["every Monday evening at 7.", { cron: "0 19 * * 1" }],
  ["Friday to Monday at 9 a.m.", { cron: "0 9 * * 5-6,0-1" }],
  ["weekly on Monday at 9 and 17", { cron: "0 9,17 * * 1" }],
  ["the last day of every month at 18:00", { cron: "0 18 L * *" }],
  ["0 9 1 JAN MON", { cron: "0 9 1 JAN MON" }],
  ["every half hour", { seconds: 1800 }],
  ["tonight at 9", once("2027-01-04T21:00:00+01:00")],
  ["on Friday at 5pm", once("2027-01-08T17:00:00+01:00")],
  ["next Monday at 9", once("2027-01-11T09:00:00+01:00")],
  ["2nd January at 9", once("2028-01-02T09:00:00+01:00")],
  ["2027-02-01 9am", once("2027-02-01T09:00:00+01:00")],
  ["周五下午5点", once("2027-01-08T17:00:00+01:00")],
  ["下周三上午十点", once("2027-01-13T10:00:00+01:00")],
  ["3月8日 ９：００", once("2027-03-08T09:00:00+01:00")],
  ["每天晚上1点", { cron: "0 1 * * *" }],
  ["每晚十点半", { cron: "30 22 * * *" }],
  ["每周一到周五上午9点", { cron: "0 9 * * 1-5" }],
  ["每周一、三、五九点二十五分", { cron: "25 9 * * 1,3,5" }],
  ["每周一三五晚上八点", { cron: "0 20 * * 1,3,5" }],
  ["每周一三点", { cron: "0 3 * * 1" }],
  ["每周二二十点", { cron: "0 20 * * 2" }],
  ["每天早上8点一刻运行", { cron: "15 8 * * *" }],
  ["每天中午", { cron: "0 12 * * *" }],
  ["每个月的第一天早上9点", { cron: "0 9 1 * *" }],
  ["每月底下午5点", { cron: "0 17 L * *" }],
  ["每30分钟执行一次", { seconds: 1800 }],
  ["一个半小时后", once("2027-01-04T13:30:00+01:00")],
  ["每两小时", { seconds: 7200 }],
  ["每2小时", { seconds: 7200 }],
  ["明天 8:05", once("2027-01-05T08:05:00+01:00")],
])("%s is understood", (when, trigger) => {
  expect(readTrigger({ when, timeZone }, NOW)).toMatchObject(trigger);
});

test.each([
  [{ cron: "61 * * * *" }, /minute: 61/],
  [{ cron: "* * *" }, /3 of its five fields/],
  [{ cron: "0 0 30 2 *" }, /never comes/],
  [{ cron: "0 9 * * *", timeZone: "Mars/Olympus" }, /no time zone "Mars\/Olympus"/],
  [{ every: "5" }, /no interval/],
  [{ every: "0s" }, /between a second and a year/],
  [{ at: "2027-02-30 09:00" }, /no time/],
  [{ at: "2026-01-01T09:00Z" }, /has passed/],
  [{ when: "today at 9", timeZone }, /has passed in Europe\/Berlin/],
  [{ when: "every day" }, /names no time of day/],
  [{ when: "every morning at 7pm" }, /cannot tell/],
  [{ when: "Friday night at 1" }, /cannot tell/],
  [{ when: "明天晚上12点" }, /cannot tell/],
  [{ when: "on the 32nd of every month at 8" }, /cannot tell/],
  [{ when: "every 3rd month at 8" }, /cannot tell/],
  [{ when: "this weekend at 10" }, /cannot tell/],
  [{ every: "1M" }, /no interval/],
  [{ when: "every other Monday at 9" }, /cannot tell/],
  [{ when: "every day at 9 except Sundays" }, /cannot tell/],
  [{ when: "every day at 9:10 and 17:20" }, /cannot tell/],
  [{ when: "every day at 25:00" }, /cannot tell/],
  [{ watch: "../secrets/*" }, /inside the schedule's folder/],
  [{ every: "1h", webhook: true }, /exactly one/],
])("%j is refused with its cause", (input, cause) => {
  expect(() => readTrigger(input, NOW)).toThrow(cause);
});

/** A schedule in a real store, under a clock that the test moves. */
function clocked(input, start) {
  const store = new Store(openDatabase(makeHome()), log);
  onTestFinished(() => store.close());
  const from = Date.parse(start);
  const trigger = readTrigger({ ...input, timeZone }, from);
  store.schedules.save({ id: "s", trigger, paused: false, failuresInRow: 0, nextAt: nextTime(trigger, from) }, from);

  function tick(now, { finishes = true } = {}) {
    fireDue(store, now);
    if (finishes) for (const { id } of store.firings.open()) store.firings.setState(id, "finished");
  }
  function pass(since, hours) {
    for (let minutes = 0; minutes <= hours * 60; minutes += 10) tick(since + minutes * 60_000);
  }
  const fired = () =>
    store.firings
      .history("s")
      .map(({ dueAt }) => new Date(dueAt).toISOString().slice(5, 16))
      .reverse();
  return { store, from, tick, pass, fired };
}

test("a time that daylight saving skips fires once, as the clock jumps", () => {
  const { from, pass, fired } = clocked({ cron: "30 2 * * *" }, "2027-03-27T00:00:00+01:00");
  pass(from, 72);
  expect(fired()).toEqual(["03-27T01:30", "03-28T01:00", "03-29T00:30"]);
});

test("a time that daylight saving repeats fires once, also if Belay starts in between", () => {
  const { from, pass, fired } = clocked({ cron: "30 2 * * *" }, "2027-10-30T00:00:00+02:00");
  pass(from, 72);
  expect(fired()).toEqual(["10-30T00:30", "10-31T00:30", "11-01T01:30"]);

  const trigger = readTrigger({ cron: "30 2 * * *", timeZone }, NOW);
  for (const now of ["2027-10-31T00:45:00Z", "2027-10-31T01:10:00Z", "2027-10-31T01:45:00Z"].map(Date.parse)) {
    expect(new Date(nextTime(trigger, now)).toISOString()).toBe("2027-11-01T01:30:00.000Z");
  }
});

test("after a sleep it fires once, keeps its step, and skips while its last run is going", () => {
  const { store, from, tick, fired } = clocked({ every: "1h" }, "2027-01-04T00:00:00Z");
  tick(from + 30.5 * HOUR, { finishes: false });
  tick(from + 30.6 * HOUR, { finishes: false });
  tick(from + 31 * HOUR, { finishes: false });
  expect(fired()).toEqual(["01-04T01:00", "01-05T07:00"]);
  expect(store.firings.history("s").map(({ state }) => state)).toEqual(["skipped", "waiting"]);
});

test("a clock that is set back repeats no firing, and one that was far ahead does not hold the schedule up", () => {
  const { from, tick, pass, fired } = clocked({ cron: "0 * * * *" }, "2027-01-04T00:10:00Z");
  pass(from, 2);
  pass(from, 3);
  expect(fired()).toEqual(["01-04T01:00", "01-04T02:00", "01-04T03:00"]);

  tick(from + 365 * 24 * HOUR);
  pass(from + 3 * HOUR, 2);
  expect(fired().slice(3)).toEqual(["01-04T04:00", "01-04T05:00"]);
});

test.each([
  ["tomorrow at 9", 20, true],
  ["at 17:00", 6, true],
  ["at 17:00", 1, false],
  ["in 10 minutes", 1, false],
  ["every day at 9", 48, false],
])(
  'the agent\'s schedule for "%s", allowed %i hours after its card was shown, asks again: %s',
  async (when, hours, asks) => {
    onTestFinished(() => vi.useRealTimers());
    const run = { conversation: () => ({ extra: { workspace: "/work", sessionMode: "auto" } }) };
    const tool = scheduleTool(run, async () => new Schedules({ isServer: false }));
    const basisAt = async (now) => {
      vi.setSystemTime(now);
      return (await tool.plan({ prompt: "Report", when, timeZone }).prepare()).basis;
    };

    expect((await basisAt(NOW)) !== (await basisAt(NOW + hours * HOUR))).toBe(asks);
  },
);
