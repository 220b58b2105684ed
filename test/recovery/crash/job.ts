// The job is a series of numbered steps. A step's number says what it does, and a call's id is its step and attempt.
import { call, reply, say } from "../../../src/testkit/model-server/script.ts";

export const FILES = { "appends.txt": "", "edits.txt": "END\n" };

export const toolOf = (step) => ["bash", "write", "edit"][step % 3];
export const stepOf = (callId) => Number(callId.split("_")[1]);
export const askFor = (steps) => `Do steps ${steps.join(" ")}`;

function callFor(step, attempt) {
  const id = `step_${step}_${attempt}`;
  const args = {
    // The long sleep would outlast a kill if nothing ended it.
    bash: { command: `setsid sleep 30 & sleep 0.005; echo ${id} >> appends.txt; sleep 0.005` },
    write: { path: `written-${step}.txt`, content: `${id}\n` },
    edit: { path: "edits.txt", edits: [{ oldText: "END", newText: `${id}\nEND` }] },
  };
  return call(toolOf(step), args[toolOf(step)], id);
}

/** The ids of the calls that have left their mark, once for each mark. */
export function marksOnDisk(app, steps) {
  const written = steps.map((step) => `written-${step}.txt`).filter((name) => app.exists(name));
  const lines = [...Object.keys(FILES), ...written].flatMap((name) => app.read(name).split("\n"));
  return lines.filter((line) => line && line !== "END");
}

/** Sees only the transcript. It repeats a call if told that this is safe, or that the person found it not done. */
export function sensibleModel({ messages }) {
  const asked = messages.filter(({ role, text }) => role === "user" && text.startsWith("Do steps"));
  const steps = asked.flatMap(({ text }) => text.match(/\d+/g).map(Number));

  const calls = steps.flatMap((step) => {
    const results = messages.filter(({ callId }) => callId && stepOf(callId) === step);
    const last = results.at(-1);
    return !last || mayRepeat(last, messages) ? [callFor(step, results.length + 1)] : [];
  });
  return calls.length > 0 ? reply(say("On ", "it"), ...calls.slice(0, 2)) : say("All ", "done");
}

function mayRepeat(result, messages) {
  if (result.text.includes("safe to make it again")) return true;
  if (!result.text.includes("Do not repeat it")) return false;

  const step = stepOf(result.callId);
  const target = { bash: `${result.callId} `, write: `written-${step}.txt`, edit: "edits.txt" }[toolOf(step)];
  const later = messages.slice(messages.indexOf(result));
  const finding = later.find(({ text }) => text.startsWith("The person checked") && text.includes(target));
  return finding?.text.includes("did not happen") ?? false;
}
