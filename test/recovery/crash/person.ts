import assert from "node:assert/strict";
import { createHmac } from "node:crypto";
import { ApiError } from "../../../src/cli/client/http.ts";
import { resume } from "../steps.ts";
import { askFor, marksOnDisk } from "./job.ts";

export const TICK = "Say that you are there.";
const WAYS = ["once", "twice at once", "by the button", "by the button and the API", "while Belay is down"];

/** Gives work by every door, answers what Belay asks, and keeps the notes that the invariants are checked against. */
export class Person {
  steps = [];
  /** The words of each task that Belay has acknowledged, or that the chat's service holds for it. */
  given = { api: new Set(), webhook: new Set(), chat: new Set() };
  /** By their ids: how each is to be answered, and how many answers Belay has accepted. */
  cards = new Map();
  /** Every time that the interval was seen to be due at. */
  dueTimes = new Set();
  /** The messages and presses in the chat. Each is owed one reply. */
  chatCount = 0;
  #unacknowledged = new Map();

  /** With no `chat` there is one conversation, and no schedule. */
  constructor({ app, reader, chat, random, tally }) {
    Object.assign(this, { app, reader, chat, random, tally });
  }

  async setUp() {
    const { app, chat } = this;
    const terms = () => ({ workspace: app.workspace, mode: this.random() < 0.7 ? "yolo" : "default" });
    this.id = (await app.api.createConversation({ body: terms() })).id;
    if (!chat) return;

    await chat.pair(app, { mode: "default" });
    const add = (prompt, trigger) => app.api.addSchedule({ body: { ...terms(), prompt, trigger } });
    this.hook = await add("Do what the data asks.", { webhook: true });
    this.interval = await add(TICK, { every: "1s" });
  }

  /** The chat takes a message while Belay is down too. */
  async give(door, count) {
    const steps = Array.from({ length: count }, (_, index) => this.steps.length + index);
    this.steps.push(...steps);
    const text = askFor(this.app, steps);
    if (door !== "chat") return this.#deliver(door, text);

    this.chat.write(this.random() < 0.4 ? `!new ${text}` : text);
    this.given.chat.add(text);
    this.chatCount++;
  }

  /** As a sender does that has missed the acknowledgement. */
  async repeatWebhook() {
    const text = [...this.given.webhook].at(-1);
    if (!text) return;
    assert.equal(await this.#postWebhook(text), "REPEATED_BODY", "A webhook that came again was taken for a new one");
    this.tally("repeats", "webhooks sent again");
  }

  /** Sends again, under the same id, what got no answer. Says whether all has now been taken. */
  async sendAgain() {
    for (const [text, door] of this.#unacknowledged) await this.#deliver(door, text);
    return this.#unacknowledged.size === 0;
  }

  /** Sees to all that needs a person. One who `hurries` leaves no card for later. */
  async look({ hurries = false } = {}) {
    this.noteDueTime();
    const needy = this.reader.all(`SELECT id FROM conversations WHERE state ->> 'unresolved' > 0
      OR status != 'running' AND state ->> 'resumesAt' IS NULL
        AND (state ->> 'lastOutcome' != 'finished' OR state ->> 'lastOutcome' = 'finished' AND state ->> 'notes' != '[]')`);
    for (const { id } of needy) await this.#help(id);
    for (const card of this.#openCards()) await this.#answer(card, hurries);

    // It pauses itself when three of its turns in a row have each met three crashes.
    if (this.hook && this.reader.all("SELECT 1 FROM schedules WHERE paused AND id = ?", this.hook.id).length > 0) {
      await this.app.api.changeSchedule({ params: { scheduleId: this.hook.id }, body: { paused: false } });
      this.tally("repeats", "schedules resumed that had paused themselves");
    }
  }

  /** In the chat, or with a command, which first recovers what the dead server has left. */
  async lookWhileDown() {
    this.noteDueTime();
    for (const card of this.#openCards().filter(({ way, pressed }) => way === "while Belay is down" && !pressed)) {
      if (this.random() < 0.6 && this.#press(card)) {
        this.tally("answers", "while Belay is down, by the button");
        continue;
      }
      this.reader.close();
      const { code, stderr } = await this.app.cli(["inbox", "answer", card.approval.id, "allow"]);
      assert.equal(code, 0, `A wait is lost: ${stderr}`);
      card.accepted++;
      this.tally("answers", "while Belay is down, by a command");
    }
  }

  noteDueTime() {
    for (const { due } of this.reader.all("SELECT next_at AS due FROM schedules WHERE next_at")) this.dueTimes.add(due);
  }

  /** A pause gives up the time that was next, unless it has just fired. */
  async pauseInterval(paused) {
    if (!this.interval) return;
    this.noteDueTime();
    await this.app.api.changeSchedule({ params: { scheduleId: this.interval.id }, body: { paused } });
    if (paused) this.dueTimes.delete(Math.max(...this.dueTimes));
  }

  async #deliver(door, text) {
    this.#unacknowledged.set(text, door);
    if (door === "api") {
      await this.app.api.sendMessage({ params: { conversationId: this.id }, body: { id: text, text } });
    } else {
      const status = await this.#postWebhook(text);
      // The schedule is paused, so it is sent again later.
      if (status === 409) return;
      assert.match(String(status), /^(?:202|REPEATED_BODY)$/, "A webhook was refused");
    }
    this.#unacknowledged.delete(text);
    this.given[door].add(text);
  }

  async #postWebhook(body) {
    const { path, secret } = this.hook.webhook;
    const headers = { "x-hub-signature-256": `sha256=${createHmac("sha256", secret).update(body).digest("hex")}` };
    const response = await fetch(new URL(path, this.app.address.origin), { method: "POST", headers, body });
    const { error } = await response.json();
    return response.status === 400 ? error.code : response.status;
  }

  async #help(id) {
    const { app } = this;
    const { conversation, runs } = await app.snapshot(id);
    const { unresolved, lastOutcome, resumesAt, notes } = conversation.state;

    if (unresolved > 0) {
      const effects = await app.api.listEffects({ query: { conversationId: id, state: "indeterminate" } });
      const marks = marksOnDisk(app, this.steps);
      for (const { operationId, toolCallId } of effects) {
        await app.api.resolveEffect({ params: { operationId }, body: { done: marks.includes(toolCallId) } });
      }
    } else if (conversation.status === "running" || resumesAt !== undefined) {
      return;
    } else if (lastOutcome === "finished") {
      // A finding that came too late for the last turn reaches the agent with the next.
      if (notes.length > 0) await app.send(id, "Go on.");
    } else {
      const { failure } = runs.at(-1);
      const needsPerson = failure?.code === "KEEPS_CRASHING" || (!this.chat && failure?.layer !== "recovery");
      assert.ok(
        lastOutcome === "interrupted" && needsPerson,
        `The server did not go on: ${JSON.stringify(runs.at(-1))}`,
      );
      // A message from the chat may have started a turn meanwhile.
      await resume(app, id).catch((error) => refusedWith(409, error));
      this.tally("repeats", `Continue pressed after ${failure.code}`);
    }
  }

  #openCards() {
    return this.reader.all("SELECT id, data FROM approvals").map(({ id, data }) => {
      if (!this.cards.has(id)) {
        const way = WAYS[Math.floor(this.random() * (this.chat ? WAYS.length : 2))];
        this.cards.set(id, { approval: JSON.parse(data), way, accepted: 0, pressed: false });
      }
      return this.cards.get(id);
    });
  }

  async #answer(card, hurries) {
    const { way, approval } = card;
    if (way === "while Belay is down" && (card.pressed || !hurries)) return;
    if (way.startsWith("by the button") && (card.pressed || !this.#press(card))) return;
    this.tally("answers", way === "while Belay is down" ? "once" : way);
    if (way === "by the button") return;

    const answer = async () => {
      await this.app.answer(approval, "once");
      card.accepted++;
    };
    const results = await Promise.allSettled(way === "twice at once" ? [answer(), answer()] : [answer()]);
    for (const { reason } of results) if (reason) refusedWith(404, reason);
    card.buttonWon = card.pressed && card.accepted === 0;
  }

  /** Says whether the card's notice has come. A button is pressed once, so a press that is dropped shows. */
  #press(card) {
    const [sent] = this.reader.all("SELECT remote_id AS id FROM deliveries WHERE item_id = ?", card.approval.id);
    const post = this.chat.posted.find(({ id }) => id === sent?.id);
    if (!post) return false;

    this.chat.press(post.buttons["Allow once"]);
    card.pressed = true;
    this.chatCount++;
    return true;
  }
}

function refusedWith(status, error) {
  if (!(error instanceof ApiError) || error.status !== status) throw error;
}
