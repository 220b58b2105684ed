import assert from "node:assert/strict";
import { setTimeout } from "node:timers/promises";
import { ApiError } from "../../../src/cli/client/http.ts";
import { isAlive, processesUsing } from "../../../src/testkit/processes.ts";
import { waitFor } from "../../../src/testkit/wait.ts";
import { resume } from "../steps.ts";
import { checkAtRest, checkFinished } from "./invariants.ts";
import { askFor, marksOnDisk } from "./job.ts";
import { aim, effectsInFlight, phaseAt } from "./moment.ts";

const EXIT_LIMIT_MS = 10_000;

/** One conversation in one home, and the person who keeps it going through a series of kills. */
export class Round {
  steps = [];
  /** A message's id is its text. */
  acknowledged = new Set();
  #unacknowledged = new Set();

  constructor(app, id, random, tally) {
    Object.assign(this, { app, id, random, tally });
  }

  async killOnce() {
    const { app, random } = this;
    const started = app.server.descendants();
    const [extensions] = app.extensionPids();
    const victim = random() < 0.4 && extensions ? "extensions" : "host";

    const killedAt = await this.#workUntilKilled(victim === "host" ? app.server.pid : extensions);
    const survivors = () => [...started.filter(isAlive), ...processesUsing(app.root)];
    if (victim === "host") {
      await waitForNone(survivors);
      await app.server.waitForExit();
      await app.serve();
    } else {
      await waitForNone(() => started.filter(isAlive));
    }

    const snapshot = await this.#comeToRest();
    await waitForNone(() => survivors().filter(({ args }) => args.join(" ").includes("appends.txt")));
    await checkAtRest(app, this, snapshot);

    this.tally("phases", `${victim}: ${phaseAt(app, killedAt)}`);
    for (const effect of effectsInFlight(app, killedAt)) this.#tallySettlement(victim, effect);
    await this.#resolveFromDisk();
  }

  /** Continues to the end, and sees that the next message works. */
  async finish() {
    await this.#comeToRest();
    await this.#goOn();
    await this.#comeToRest();
    await this.#send(this.#newMessage(1));

    const snapshot = await this.#comeToRest();
    assert.equal(snapshot.conversation.state.lastOutcome, "finished", JSON.stringify(snapshot.runs.at(-1)));
    await checkAtRest(this.app, this, snapshot);
    checkFinished(this.app, this);
  }

  async #workUntilKilled(pid) {
    const { app, id, random } = this;
    const socket = await app.connect();
    await socket.follow(id, (await app.snapshot(id)).seq);

    let killedAt = 0;
    function strike() {
      if (killedAt) return;
      killedAt = Date.now();
      process.kill(pid, "SIGKILL");
    }

    const pausesMs = [0, random() * 150];
    const stopAiming = aim(app, socket, random, strike);
    try {
      await this.#goOn();
      for (const pauseMs of pausesMs) {
        await setTimeout(pauseMs);
        if (!killedAt) await this.#send(this.#newMessage(3));
      }
      await waitFor("the kill", async () => killedAt || isAtRest(await app.snapshot(id)));
    } catch (error) {
      if (!killedAt || error instanceof ApiError) throw error;
    } finally {
      strike();
      stopAiming();
      await socket.drop();
    }
    return killedAt;
  }

  /** Presses Continue, and sends again, under the same id, what got no answer. */
  async #goOn() {
    const { lastOutcome, queue } = (await this.app.snapshot(this.id)).conversation.state;
    if (lastOutcome === "interrupted" || queue.length > 0) await resume(this.app, this.id);
    for (const text of this.#unacknowledged) await this.#send(text);
  }

  #newMessage(count) {
    const steps = Array.from({ length: count }, (_, index) => this.steps.length + index);
    this.steps.push(...steps);
    return askFor(steps);
  }

  async #send(text) {
    this.#unacknowledged.add(text);
    await this.app.api.sendMessage({ params: { conversationId: this.id }, body: { id: text, text } });
    this.#unacknowledged.delete(text);
    this.acknowledged.add(text);
  }

  /** A message that arrives just after the death of the extensions' process starts a run, whose calls ask if an effect is unresolved. */
  async #comeToRest() {
    for (;;) {
      const snapshot = await this.app.waitForSnapshot(this.id, (now) => now.approvals.length > 0 || isAtRest(now));
      if (snapshot.approvals.length === 0) return snapshot;

      assert.ok(snapshot.conversation.state.unresolved > 0, "A call asked for no reason");
      await this.app.answer(snapshot.approvals[0], "once");
    }
  }

  async #resolveFromDisk() {
    const { api } = this.app;
    const marks = marksOnDisk(this.app, this.steps);
    for (const { operationId, toolCallId } of await api.listEffects({ query: { state: "indeterminate" } })) {
      await api.resolveEffect({ params: { operationId }, body: { done: marks.includes(toolCallId) } });
    }
  }

  #tallySettlement(victim, { id, tool }) {
    const [{ state, callId }] = this.app.sql(
      "SELECT state, tool_call_id AS callId FROM effects WHERE operation_id = ?",
      id,
    );
    const truth = marksOnDisk(this.app, this.steps).includes(callId) ? "had happened" : "had not happened";
    this.tally("settlements", `${victim}: ${tool === "bash" ? "command" : "write or edit"} ${state}, ${truth}`);
  }
}

const isAtRest = ({ conversation }) => conversation.status !== "running";

function waitForNone(findSurvivors) {
  const describe = () => `the end of: ${findSurvivors().map(({ pid, args }) => `${pid} ${args.join(" ")}`)}`;
  return waitFor(describe, () => findSurvivors().length === 0, EXIT_LIMIT_MS);
}
