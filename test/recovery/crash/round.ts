import { AssertionError } from "node:assert";
import { setTimeout } from "node:timers/promises";
import { ApiError } from "../../../src/cli/client/http.ts";
import { isAlive, processesUsing } from "../../../src/testkit/processes.ts";
import { waitFor } from "../../../src/testkit/wait.ts";
import { checkAlways, checkAtRest } from "./invariants.ts";
import { marksOnDisk } from "./job.ts";
import { ANY_EVENT, aim, MOMENTS, momentsNow } from "./moment.ts";
import { Person } from "./person.ts";
import { Reader } from "./reader.ts";

const EXIT_LIMIT_MS = 10_000;
const REST_LIMIT_MS = 120_000;
/** How long a moment is waited for. Schedules are looked at once a second. */
const PATIENCE_MS = 1300;
const LOOK_MS = 40;

const UNFINISHED = `SELECT 'conversation' AS what, state AS how FROM conversations WHERE status = 'running'
    OR state ->> 'lastOutcome' != 'finished' OR state ->> 'unresolved' > 0 OR state ->> 'queue' != '[]' OR state ->> 'notes' != '[]'
  UNION ALL SELECT 'firing', state || ' ' || cause FROM firings WHERE state IN ('waiting', 'running')
  UNION ALL SELECT 'message from the chat', data FROM incoming WHERE data IS NOT NULL
  UNION ALL SELECT 'notice', notice FROM deliveries WHERE state = 'waiting'`;

/** One home, which is kept at work through a series of kills. It has either a chat and schedules, or an extension. */
export class Round {
  /** The calls that a kill fell in. */
  #struckCalls = new Set();

  constructor(app, chat, random, tally) {
    Object.assign(this, { app, chat, random, tally, reader: new Reader(app) });
    this.person = new Person(this);
  }

  /** A server that is killed stays down, so that the next kill can fall in its start. */
  async killOnce() {
    const { app, chat, person, random } = this;
    const victim = !chat && random() < 0.6 ? "extensions" : "host";
    // At rest, since a trial of the extensions comes and goes in a process of its own as the first turn starts.
    if (victim === "extensions" && (app.server.result || app.extensionPids().length === 0)) await this.finish();
    const [{ since }] = this.reader.all("SELECT max(seq) AS since FROM events");
    this.reader.close();

    const { killedAt, started } = await this.#workUntilKilled(victim, since);
    await waitForNone(() => [...started.filter(isAlive), ...(victim === "host" ? processesUsing(app.root) : [])]);
    const inFlight = "SELECT operation_id AS id FROM effects WHERE created_at <= ?1 AND coalesce(settled_at > ?1, 1)";
    for (const { id } of this.reader.all(inFlight, killedAt)) this.#struckCalls.add(id);
    this.tally("victims", victim);
    if (victim === "extensions") return this.finish();

    const moments = momentsNow(this.reader, since);
    for (const moment of moments.length > 0 ? moments : ["none of these"]) this.tally("moments", moment);
    checkAlways(person);

    await person.lookWhileDown();
    if (chat && random() < 0.15) await person.give("chat", 1);
    if (chat && random() < 0.25) this.#redeliver();
  }

  /** Lets all work end, and sees that the next message works. */
  async finish() {
    const { app, chat, person } = this;
    this.reader.close();
    if (app.server.result) await app.serve();
    await person.pauseInterval(true);
    await person.give("api", 1);

    let unfinished = [];
    const isAtRest = async () => {
      await person.look({ hurries: true });
      const isDelivered = (await person.sendAgain()) && !chat?.unacknowledged;
      unfinished = this.reader.all(UNFINISHED);
      return isDelivered && unfinished.length === 0;
    };
    await waitFor(() => `all work to end. Left: ${JSON.stringify(unfinished)}`, isAtRest, REST_LIMIT_MS);
    await waitForNone(() => processesUsing(app.root).filter(({ args }) => args.join(" ").includes("appends.txt")));
    await checkAtRest(person);
    this.#tallySettlements();
    this.reader.close();
  }

  async #workUntilKilled(victim, since) {
    const { app, chat, person, random } = this;
    const moments = [...Object.values(MOMENTS), MOMENTS["a write or an edit"], ANY_EVENT, ANY_EVENT];
    const possible = moments.filter(
      ({ door, early }) => chat || door === "api" || (early && !door && victim === "host"),
    );
    const moment = possible[Math.floor(random() * possible.length)];

    const isUp = !app.server.result;
    const starting = isUp ? undefined : app.serve();
    const server = isUp ? app.server : app.commands.at(-1);
    const target = victim === "host" ? server.pid : app.extensionPids()[0];
    let started = [];
    let killedAt = 0;
    let stopAiming = () => {};

    function strike() {
      if (killedAt) return;
      killedAt = Date.now();
      process.kill(target, "SIGKILL");
    }

    try {
      if (moment.early) stopAiming = aim(this, moment, since, random, strike);
      await starting;
      if (isUp) await person.pauseInterval(false);
      await person.sendAgain();
      // A command is known by its folder, and the extensions' process only as a descendant.
      if (!chat) started = server.descendants();

      const doors = ["api", "webhook", "chat"].filter((door) => door === moment.door || (chat && random() < 0.15));
      // The files that the person makes for the steps must not set it off.
      const giving = Promise.all(doors.map((door) => person.give(door, door === "api" ? 3 : 1)));
      if (!moment.early) stopAiming = aim(this, moment, since, random, strike);
      await giving;
      if (chat && random() < 0.15) await person.repeatWebhook();
      if (chat && random() < 0.15) this.#redeliver();

      for (const end = Date.now() + PATIENCE_MS; !killedAt && Date.now() < end; await setTimeout(LOOK_MS)) {
        await person.look();
      }
    } catch (error) {
      if (!killedAt || error instanceof ApiError || error instanceof AssertionError) throw error;
    } finally {
      strike();
      stopAiming();
    }
    if (victim === "host") await server.waitForExit();
    return { killedAt, started };
  }

  #redeliver() {
    this.chat.redeliver();
    this.tally("repeats", "times that the chat delivered everything again");
  }

  #tallySettlements() {
    const marks = marksOnDisk(this.app, this.person.steps);
    const sql = `SELECT data ->> 'state' AS state, data ->> 'tool' AS tool, data ->> 'toolCallId' AS callId
      FROM events WHERE type = 'call.settled' AND data ->> 'operationId' = ?`;

    for (const id of this.#struckCalls) {
      const [{ state, tool, callId }] = this.reader.all(sql, id);
      const truth = marks.includes(callId) ? "had happened" : "had not happened";
      this.tally("settlements", `${tool === "bash" ? "command" : "write or edit"} ${state}, ${truth}`);
    }
    this.#struckCalls.clear();
  }
}

function waitForNone(findSurvivors) {
  const describe = () => `the end of: ${findSurvivors().map(({ pid, args }) => `${pid} ${args.join(" ")}`)}`;
  return waitFor(describe, () => findSurvivors().length === 0, EXIT_LIMIT_MS);
}
