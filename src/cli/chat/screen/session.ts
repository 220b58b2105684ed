import { InvalidArgumentError } from "commander";
import type { Api } from "../../../protocol/api.ts";
import type { Snapshot } from "../../../protocol/conversations.ts";
import type { Event } from "../../../protocol/events.ts";
import { BelayError, describeFailure, type Failure, toFailure } from "../../../protocol/failure.ts";
import type { ConversationId } from "../../../protocol/ids.ts";
import { nextInQueue } from "../../../protocol/reducer/conversation.ts";
import { reduce, reduceLive } from "../../../protocol/reducer/snapshot.ts";
import type { Status } from "../../../protocol/status.ts";
import type { Client } from "../../client/client.ts";
import type { EndingSignal } from "../../exit.ts";
import { type Attached, attachPaths } from "../../run/attach.ts";
import { type Opened, openConversation } from "../../run/begin.ts";
import { describeStep } from "../../run/calls.ts";
import type { TurnFlags } from "../../run/flags.ts";
import { editText } from "../../terminal/editor.ts";
import { paint } from "../../terminal/output.ts";
import { exactLine, shorten } from "../../terminal/text.ts";
import { type Chat, takeLine } from "../commands.ts";
import type { Visit } from "../leaving.ts";
import { findCard } from "./cards.ts";
import { createCompletions, imagesIn } from "./completions.ts";
import { typedIn } from "./history.ts";
import { KEYS } from "./keys.ts";
import { announceYolo, YOLO_WARNING } from "./modes.ts";
import { SCREEN_COMMANDS } from "./pickers.ts";
import { Printer } from "./printer.ts";
import { hang } from "./rows.ts";
import type { Stage } from "./stage.ts";
import type { Surroundings } from "./status.ts";

const TIPS = "Shift-Tab changes the mode · Ctrl-O expands the rows · /help lists the rest";
const HISTORY_MESSAGES = 200;
/** Enough to show where a rewind has led. */
const MESSAGES_AFTER_REWIND = 2;

/** `turn`: the one that was only watched is over. */
export type Leaving = "exit" | "page" | "turn" | EndingSignal | Failure;

/** The conversation that the screen shows, kept current by the reducer, and what the person can do to it. */
export class Session implements Chat {
  readonly api: Api;
  readonly stage: Stage;
  readonly around: Surroundings;
  readonly commands = SCREEN_COMMANDS;
  readonly keys = KEYS;
  /** Each conversation that it has shown. */
  readonly visited = new Map<ConversationId, Visit>();
  readonly #leaving = Promise.withResolvers<Leaving>();
  readonly left = this.#leaving.promise;
  snapshot: Snapshot;
  printer: Printer;
  /** Called after each stored event. */
  onChange = (): void => {};
  hasSpoken = false;
  /** Whether calls and thinking are printed whole as they come. */
  expandsRows = false;

  readonly #client: Client;
  readonly #flags: TurnFlags;
  #attached: Attached = { files: [], folders: [] };
  #unfollow = (): void => {};
  #reloading: Promise<void> | undefined;
  #card: { id: string; taking: AbortController } | undefined;
  #hasAnswered = false;
  /** An answer can start a turn, so no card shows until the person has settled the mode. */
  #holdsCards = false;

  constructor(client: Client, stage: Stage, flags: TurnFlags, snapshot: Snapshot) {
    this.api = client.api;
    this.stage = stage;
    this.around = { isServer: client.isServer, isStopping: false, steps: new Map() };
    this.snapshot = snapshot;
    this.printer = new Printer(snapshot, () => []);
    this.#client = client;
    this.#flags = flags;
  }

  static read({ api }: Client, conversationId: ConversationId): Promise<Snapshot> | Snapshot {
    return api.getConversation({ params: { conversationId }, query: { limit: HISTORY_MESSAGES } });
  }

  get id(): ConversationId {
    return this.snapshot.conversation.id;
  }

  /** The person's own, also where the agent works in a copy. */
  get folder(): string {
    const { draft, workspace } = this.snapshot.conversation.extra;
    return draft?.copy ? draft.folder : workspace;
  }

  get isRunning(): boolean {
    return this.snapshot.conversation.status === "running";
  }

  /** `choseMode` if the person has just named the mode, or the conversation is new. */
  async enter({ isNew, attached }: Omit<Opened, "id">, snapshot: Snapshot, choseMode: boolean): Promise<void> {
    const { conversation, messages } = snapshot;
    const { id, name, extra } = conversation;
    if (!this.visited.has(id)) this.visited.set(id, { isNew, beganTurn: false });
    this.#attached = attached;
    this.#holdsCards = extra.sessionMode === "yolo" && !choseMode;

    // What the last conversation has left to print.
    this.stage.display.renderNow();
    const place = this.#client.home.userHome;
    const folder = `${extra.workspace}/`.startsWith(`${place}/`)
      ? `~${extra.workspace.slice(place.length)}`
      : extra.workspace;
    const heading = `${paint("bold", isNew ? "Belay" : exactLine(name))} ${paint("dim", `· ${exactLine(folder)}`)}`;
    const tips = this.visited.size === 1 ? [paint("dim", TIPS)] : [];
    this.#follow(snapshot, (width) => ["", ...hang(heading, width), ...tips.flatMap((tip) => hang(tip, width))]);

    this.stage.composer.remember(typedIn(messages));
    const offered = () => this.snapshot.conversation.extra.offers?.commands ?? [];
    this.stage.composer.completeWith(createCompletions(this, this.folder, offered));
    this.attempt(() => this.#markSeen());
    if (!this.#holdsCards) return;

    try {
      await announceYolo(this, conversation);
    } finally {
      this.#holdsCards = false;
      this.#notice();
    }
  }

  async goTo(id: ConversationId): Promise<void> {
    if (id === this.id) return;
    await this.enter(
      { isNew: false, attached: { files: [], folders: [] } },
      await Session.read(this.#client, id),
      false,
    );
  }

  /** With the flags that the chat began with, and the present agent and model. */
  async startAnother(wishes: TurnFlags): Promise<void> {
    const { type: agent, extra } = this.snapshot.conversation;
    const model = extra.tour ? undefined : `${extra.model.id}/${extra.model.useModel}`;
    const cwd = extra.ownWorkspace ? this.#flags.cwd : this.folder;
    const fresh = { continue: undefined, conversation: undefined, attach: undefined };
    const opened = await openConversation(
      this.#client,
      { ...this.#flags, ...fresh, agent, model, cwd, ...wishes },
      true,
    );
    await this.enter(opened, await Session.read(this.#client, opened.id), true);
  }

  /** Resolves once the screen has caught up with what the store holds. */
  async settled(): Promise<void> {
    await this.#reloading;
    const snapshot = await Session.read(this.#client, this.id);
    if (snapshot.conversation.state.lastMessageId !== this.snapshot.conversation.state.lastMessageId) this.#reload();
    await this.#reloading;
  }

  /** Shows a failure, and goes on. */
  attempt(work: () => unknown): Promise<boolean> {
    return Promise.try(work).then(
      () => true,
      (error) => {
        this.stage.say(
          error instanceof InvalidArgumentError ? error.message : describeFailure(toFailure(error)),
          "red",
        );
        return false;
      },
    );
  }

  /** A command or a message. What is refused goes back into the editor. */
  async take(text: string, steers = false): Promise<void> {
    this.hasSpoken = true;
    const isTaken = await this.attempt(() => takeLine(this, text, () => this.#send(text, steers)));
    const isWorthKeeping = !/^\/\S*( \S*)?$/.test(text);
    if (!isTaken && isWorthKeeping && this.stage.composer.isEmpty) this.stage.composer.text = text;
  }

  async #send(text: string, steer: boolean): Promise<void> {
    const images = imagesIn(text, this.folder, this.#client.home.userHome);
    const files = [...this.#attached.files, ...(await attachPaths(this.#client, this.id, images)).files];
    const body = { text, files, folders: this.#attached.folders, steer: (steer && this.isRunning) || undefined };
    await this.attend(() => this.api.sendMessage({ params: { conversationId: this.id }, body }));
    this.#attached = { files: [], folders: [] };
  }

  /** Enter, with no text: the last queued message steers or, between turns, the first is sent. */
  async hurryQueue(): Promise<void> {
    const { state } = this.snapshot.conversation;
    const message = this.isRunning ? state.queue.at(-1) : nextInQueue(state);
    if (!message || message.editingSince !== undefined) return;

    const params = { conversationId: this.id, queuedId: message.id };
    if (this.isRunning) return void (await this.api.changeQueued({ params, body: { steer: true } }));
    this.hasSpoken = true;
    await this.attend(() => this.api.sendQueued({ params }));
  }

  async takeBack(queuedId: string): Promise<void> {
    const message = this.snapshot.conversation.state.queue.find(({ id }) => id === queuedId);
    if (!message) return;

    await this.api.unqueueMessage({ params: { conversationId: this.id, queuedId } });
    this.#keepAttached({ files: message.files ?? [], folders: message.folders ?? [] });
    this.stage.composer.text = message.text + this.stage.composer.text;
  }

  async attach(path: string): Promise<void> {
    this.#keepAttached(await attachPaths(this.#client, this.id, [path]));
    this.say("It goes with your next message.");
  }

  /** In a turn that the page began, the server keeps its own variables, and queues the message as the page's. */
  async attend(start: () => unknown): Promise<void> {
    await this.#client.take(this.id).catch((error) => {
      if (!this.#client.isServer || toFailure(error).code !== "BUSY") throw error;
    });
    const visit = this.visited.get(this.id);
    if (visit) visit.beganTurn = true;
    await start();
  }

  async answer(give: () => unknown): Promise<void> {
    try {
      await give();
    } catch (error) {
      if (toFailure(error).code !== "NOT_FOUND") throw error;
      return this.say("That had just ended elsewhere, so this answer was not used.");
    }
    this.#hasAnswered = true;
  }

  /** A dead process has left the turn. With no server, this one takes it up once the person has answered its cards. */
  #takeUp(): void {
    if (!this.#hasAnswered || this.snapshot.conversation.state.waiting > 0) return;
    this.#hasAnswered = false;
    this.attempt(() => this.attend(() => this.api.continueRun({ params: { conversationId: this.id } })));
  }

  async stop(): Promise<void> {
    this.around.isStopping = true;
    try {
      await this.api.stopRun({ params: { conversationId: this.id } });
    } finally {
      this.around.isStopping = false;
    }
  }

  async readHost(): Promise<Status> {
    this.around.host = await this.api.getStatus({});
    this.stage.display.requestRender();
    return this.around.host;
  }

  say(text: string): void {
    this.stage.say(text);
  }

  async edit(text: string, name: string): Promise<string> {
    using _terminal = this.stage.display.lend();
    return await editText(text, name);
  }

  leave(how: Leaving = "exit"): void {
    this.#leaving.resolve(how);
  }

  close(): void {
    this.#unfollow();
    this.#card?.taking.abort();
  }

  #keepAttached({ files, folders }: Attached): void {
    this.#attached = { files: [...this.#attached.files, ...files], folders: [...this.#attached.folders, ...folders] };
  }

  #follow(snapshot: Snapshot, heading: (width: number) => string[], count?: number): void {
    this.#unfollow();
    this.snapshot = snapshot;
    this.printer = new Printer(snapshot, heading, count);
    this.#hasAnswered = false;

    this.#unfollow = this.#client.follow(this.id, snapshot.seq, {
      onEvent: (event) => this.#hear(event),
      onLive: (live) => {
        if (live.kind === "fault") this.stage.say(describeFailure(live.failure), "red");
        this.snapshot = reduceLive(this.snapshot, live);
        this.stage.display.requestRender();
      },
      onLost: (failure) => {
        if (this.#client.isServer || failure.code !== "UNREACHABLE") this.leave(failure);
        else this.#takeUp();
      },
    });
    this.#notice();
  }

  #hear(event: Event): void {
    if (event.type === "conversation.deleted") {
      this.visited.delete(this.id);
      this.leave({ layer: "host", code: "NOT_FOUND", message: "The conversation has been deleted." });
    }
    if (event.type === "branch.changed") this.#reload();
    if (this.#reloading) return;

    this.snapshot = reduce(this.snapshot, event);
    const { subagent } = event;
    if (subagent && event.type === "call.started") {
      this.around.steps.set(subagent.id, shorten(`${subagent.name}: ${event.tool} ${event.target ?? ""}`, 300));
    }
    if (subagent && event.type === "call.settled") {
      const news = describeStep(subagent.name, event);
      if (news) this.stage.print((width) => hang(news, width));
    }
    if (event.type === "conversation.changed" && event.extra?.sessionMode === "yolo")
      this.stage.say(YOLO_WARNING, "red");
    if (event.type === "run.ended") this.#hasAnswered = false;
    // The store is still at work on this event.
    if (event.type === "run.ended") setImmediate(() => this.attempt(() => this.#markSeen()));
    this.#notice(event.type === "conversation.changed");
  }

  /** What is printed stays, so the end of the other branch is printed below it. */
  #reload(): void {
    this.#reloading ??= this.attempt(async () => {
      await new Promise(setImmediate);
      const heading = (): string[] => ["", paint("yellow", "↶ The conversation now ends here:")];
      const snapshot = await Session.read(this.#client, this.id);
      this.#reloading = undefined;
      this.#follow(snapshot, snapshot.messages.length > 0 ? heading : () => [], MESSAGES_AFTER_REWIND);
    }).then(() => {
      this.#reloading = undefined;
    });
  }

  /** A change of mode alone does not make a plan of the last reply. */
  #notice(onlySettings = false): void {
    const card = this.#holdsCards ? undefined : findCard(this.snapshot);
    if (card?.id !== this.#card?.id) {
      this.#card?.taking.abort();
      const taking = new AbortController();
      this.#card = card && { id: card.id, taking };

      if (card && !onlySettings) {
        this.stage.display.ring();
        this.attempt(() => card.put(this, taking.signal)).then((wasPut) => {
          // The agent still waits, so an answer that was lost must be asked for again.
          if (wasPut || taking.signal.aborted || this.snapshot.conversation.state.waiting === 0) return;
          this.#card = undefined;
          this.#notice();
        });
      }
    }
    this.stage.display.requestRender();
    this.onChange();
  }

  async #markSeen(): Promise<void> {
    const last = this.snapshot.runs.at(-1);
    if (last?.outcome !== "finished" || !this.snapshot.conversation.state.unread) return;
    await Promise.try(() => this.api.dismissInbox({ body: { ids: [last.id] } })).catch((error) => {
      if (!(error instanceof BelayError)) throw error;
    });
  }
}
