import { isAlive, processesUsing } from "../../src/testkit/processes.ts";
import { waitFor } from "../../src/testkit/wait.ts";

/** Has its effect, and then goes on until it is ended. */
export const ENDLESS = "echo once >> log.txt; sleep 600";

export const callsOf = ({ messages }) =>
  messages.flatMap((message) => (message.type === "tool_group" ? message.content : []));
export const statesOf = (snapshot) => callsOf(snapshot).map(({ state }) => state);
export const userTexts = (request) => request.messages.filter(({ role }) => role === "user").map(({ text }) => text);

export const waitForEffect = (app) =>
  waitFor("the command's effect", () => app.exists("log.txt") && app.read("log.txt"));
export const resume = (app, conversationId) => app.api.continueRun({ params: { conversationId } });
export const waitForOutcome = (app, id, outcome) =>
  app.waitForSnapshot(id, ({ conversation }) => conversation.state.lastOutcome === outcome);

/** Ends with a running server, once all that the victim had started has gone. */
export async function crash(app, victim) {
  if (victim !== "host") {
    const started = app.server.descendants();
    process.kill(app.extensionPids()[0], "SIGKILL");
    await waitFor("the extensions' process and the command to end", () => !started.some(isAlive));
    return;
  }

  await app.kill();
  await waitFor("all processes to end", () => !app.server.seen.some(isAlive) && processesUsing(app.root).length === 0);
  await app.serve();
}
