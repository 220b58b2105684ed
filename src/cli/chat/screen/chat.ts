import pLimit from "p-limit";
import type { Snapshot } from "../../../protocol/conversations.ts";
import { BelayError, type Failure, toFailure } from "../../../protocol/failure.ts";
import { isAtRest } from "../../../protocol/reducer/conversation.ts";
import type { Client } from "../../client/client.ts";
import type { Build } from "../../command.ts";
import { shortId } from "../../conversations/find.ts";
import { EXIT, exitCodeOfSignal, whenAskedToEnd } from "../../exit.ts";
import { joinConversation, type Opened } from "../../run/begin.ts";
import type { TurnFlags } from "../../run/flags.ts";
import { tellOfWakingJobs } from "../../run/jobs.ts";
import { reportOutcome } from "../../run/outcome.ts";
import { printNotice } from "../../terminal/output.ts";
import { moveToPage, takeLeave } from "../leaving.ts";
import { recallHistory } from "./history.ts";
import { pressKey } from "./keys.ts";
import { type Leaving, Session } from "./session.ts";
import { addModel } from "./setup.ts";
import { Stage } from "./stage.ts";
import { drawFooter, drawStatus, TICK_MS } from "./status.ts";

export interface ScreenOptions {
  first?: string;
  /** For `belay attach`, which ends with the turn unless the person has joined in. */
  watched?: Snapshot;
}

/** What is left to do once the client has closed. It gives the exit code. */
export type Ending = (build: Build) => number | Promise<number>;

/** Holds a chat on the terminal's screen, until the person leaves. */
export async function holdScreen(client: Client, flags: TurnFlags, options: ScreenOptions): Promise<Ending> {
  const { first = "", watched } = options;
  const ending = whenAskedToEnd();
  const stage = new Stage();
  let session: Session | undefined;
  let how: Leaving;

  try {
    const opened = watched
      ? { id: watched.conversation.id, isNew: false, attached: { files: [], folders: [] } }
      : await Promise.race([open(client, flags, stage), ending]);
    if (typeof opened === "string") return () => exitCodeOfSignal(opened);

    session = new Session(client, stage, flags, await Session.read(client, opened.id));
    using _scene = play(session, opened, { first, watched }, opened.isNew || flags.mode !== undefined);
    how = await Promise.race([session.left, ending]);
  } finally {
    session?.close();
    stage.close();
  }

  if (typeof how === "object") throw new BelayError(how);
  const exitCode = await finish(client, session, how, watched);
  if (how !== "page") return () => exitCode;

  const { id, isRunning } = session;
  return (build) => moveToPage(build, flags, id, isRunning && !client.isServer).then(() => exitCode);
}

async function open(client: Client, flags: TurnFlags, stage: Stage): Promise<Opened> {
  try {
    return await joinConversation(client, flags);
  } catch (error) {
    if (toFailure(error).code !== "NO_MODEL" || flags.model !== undefined) throw error;

    stage.display.start();
    stage.say("Belay has no model yet. Pick a provider for which you have a key, or a server of your own.", "reset");
    const model = await addModel(client.api, stage);
    // One who leaves after adding a route has its first model, and with none the failure says what is missing now.
    if (model) await client.api.saveModelDefaults({ body: { defaultModel: model } });
    return joinConversation(client, flags);
  }
}

/** Puts the session on the stage. */
function play(session: Session, opened: Opened, { first, watched }: ScreenOptions, choseMode: boolean): Disposable {
  const { stage, around } = session;
  const onlyWatches = (): boolean => watched !== undefined && !session.hasSpoken;
  const inOrder = pLimit(1);

  stage.composer.placeholder = "Ask, or type / for commands, @ for files, ! for the shell";
  stage.composer.onSend = (text, steers) =>
    inOrder((): Promise<unknown> => (text ? session.take(text, steers) : session.attempt(() => session.hurryQueue())));
  stage.scene = {
    transcript: (width) => session.printer.advance(session.snapshot, width, session.expandsRows),
    status: (width) => drawStatus(session.snapshot, around, width),
    footer: (width) => drawFooter(session.snapshot, around, width),
    isBusy: () => session.isRunning,
    press: (key) => pressKey(session, key, onlyWatches()),
  };
  session.onChange = () => {
    const { conversation, runs } = session.snapshot;
    // The work of a steered turn goes on in the next.
    if (onlyWatches() && isAtRest(conversation) && !runs.at(-1)?.steered && !stage.isInUse) session.leave("turn");
  };

  // Nothing is sent before the person has been told of the mode.
  const entered = session.enter(opened, session.snapshot, choseMode);
  inOrder(() => entered.then(() => (first?.trim() ? session.take(first.trim()) : undefined))).catch((error) =>
    session.leave(toFailure(error)),
  );
  stage.display.start();
  setImmediate(() => session.attempt(() => Promise.all([session.readHost(), recallHistory(session)])));

  const ticker = setInterval(() => session.isRunning && stage.display.requestRender(), TICK_MS);
  return { [Symbol.dispose]: () => clearInterval(ticker) };
}

async function finish(
  client: Client,
  session: Session,
  how: Exclude<Leaving, Failure>,
  watched?: Snapshot,
): Promise<number> {
  const { id, snapshot, isRunning, visited } = session;
  if (how === "turn") {
    await tellOfWakingJobs(client, id);
    return reportOutcome(snapshot, { id, joined: watched }, `belay chat --conversation ${shortId(id)}`);
  }

  const onlyWatched = watched !== undefined && !session.hasSpoken;
  if (onlyWatched || how === "page") visited.delete(id);
  if (onlyWatched && isRunning && how !== "page")
    printNotice(`The turn goes on. To follow it: belay attach ${shortId(id)}`);

  // A closed terminal is a person who has walked away, not one who wants the turn ended.
  const stops = isRunning && !onlyWatched && client.isServer && (how === "SIGTERM" || how === "SIGINT");
  if (stops) await client.api.stopRun({ params: { conversationId: id } });
  for (const [shown, visit] of visited) await takeLeave(client, shown, visit);
  return how === "exit" || how === "page" ? EXIT.finished : exitCodeOfSignal(how);
}
