import pLimit from "p-limit";
import type { Api } from "../../protocol/api.ts";
import type { Event, EventOf } from "../../protocol/events.ts";
import { toFailure } from "../../protocol/failure.ts";
import type { ApprovalId } from "../../protocol/ids.ts";
import type { Answer, Approval } from "../../protocol/permission.ts";
import { questionsOn } from "../../protocol/questions.ts";
import type { Watcher } from "../run/follow.ts";
import type { Keyboard } from "../terminal/keyboard.ts";
import { paint, printNotice } from "../terminal/output.ts";
import type { Screen } from "../terminal/screen.ts";
import { parseAnswer, questionFor } from "./answer.ts";
import { drawCard } from "./card.ts";
import { askQuestions } from "./questions.ts";

/** Puts approvals to the person, one at a time, and takes a question away when its approval ends by other means. */
export class Approver implements Watcher {
  readonly #api: Api;
  readonly #keyboard: Keyboard;
  readonly #screen: Screen;
  readonly #open = new Map<ApprovalId, AbortController>();
  readonly #failure = Promise.withResolvers<never>();
  readonly #asking = pLimit(1);
  #closed = false;

  /** Rejects if a question could not be asked or its answer not stored. */
  readonly failed = this.#failure.promise;

  constructor(api: Api, keyboard: Keyboard, screen: Screen) {
    this.#api = api;
    this.#keyboard = keyboard;
    this.#screen = screen;
  }

  onEvent(event: Event): void {
    if (event.type === "approval.ended") this.#withdraw(event);
    if (event.type !== "approval.requested" || this.#closed) return;

    const { approval } = event;
    const ended = new AbortController();
    this.#open.set(approval.id, ended);
    this.#asking(() => this.#settle(approval, ended.signal)).catch(this.#failure.reject);
  }

  /** Takes any question away, and gives the terminal back as it was. */
  async close(): Promise<void> {
    this.#closed = true;
    for (const ended of this.#open.values()) ended.abort();
    await this.#asking(() => {});
  }

  #withdraw({ approvalId, answer }: EventOf<"approval.ended">): void {
    const open = this.#open.get(approvalId);
    open?.abort();
    if (!open || !answer) return;

    const taken = answer.choice === "deny" ? "Denied" : answer.replies ? "Answered" : "Allowed";
    this.#screen.progress(paint("dim", `${taken} elsewhere.`));
  }

  async #settle(approval: Approval, ended: AbortSignal): Promise<void> {
    const answer = await this.#screen.hold(() => this.#ask(approval, ended));
    this.#open.delete(approval.id);
    const params = { conversationId: approval.conversationId, approvalId: approval.id };
    try {
      if (!ended.aborted) await this.#api.answerApproval({ params, body: answer });
    } catch (error) {
      if (toFailure(error).code !== "NOT_FOUND") throw error;
      printNotice("That approval had just ended elsewhere, so this answer was not used.");
    }
  }

  async #ask(approval: Approval, ended: AbortSignal): Promise<Answer> {
    await this.#keyboard.discardTypeAhead();
    const questions = questionsOn(approval);
    if (questions) return askQuestions(this.#keyboard, questions, ended);
    if (!ended.aborted) process.stderr.write(drawCard(approval));

    for (;;) {
      const line = await this.#keyboard.ask(questionFor(approval.items), ended);
      if (line === undefined) return { choice: "deny" };

      const answer = parseAnswer(line, approval.items);
      if (answer) return answer;
      process.stderr.write("Type one of the choices above, then Enter.\n");
    }
  }
}
