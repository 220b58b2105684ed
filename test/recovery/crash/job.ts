// The job is a series of numbered steps. A step's number says what it does, and a call's id is its step and attempt.
import { call, reply, say } from "../../../src/testkit/model-server/script.ts";

export const FILES = { "appends.txt": "" };

const toolOf = (step) => ["bash", "write", "edit"][step % 3];
export const stepOf = (callId) => Number(callId.split("_")[1]);
const fileOf = (step) => (toolOf(step) === "bash" ? "appends.txt" : `step-${step}.txt`);

/** Makes the files that the steps edit, and gives the words that ask for them. */
export function askFor(app, steps) {
  for (const step of steps) if (toolOf(step) === "edit") app.write({ [fileOf(step)]: "END\n" });
  return `Do steps ${steps.join(" ")}.`;
}

function callFor(step, attempt) {
  const id = `step_${step}_${attempt}`;
  const path = fileOf(step);
  const args = {
    // The long sleep would outlast a kill if nothing ended it.
    bash: { command: `setsid sleep 30 & sleep 0.005; echo ${id} >> ${path}; sleep 0.005` },
    write: { path, content: `${id}\n` },
    edit: { path, edits: [{ oldText: "END", newText: `${id}\nEND` }] },
  };
  return call(toolOf(step), args[toolOf(step)], id);
}

/** The ids of the calls that have left their mark, once for each mark. */
export function marksOnDisk(app, steps) {
  const files = [...new Set(steps.map(fileOf))].filter((name) => app.exists(name));
  return files.flatMap((name) => app.read(name).split("\n")).filter((line) => line && line !== "END");
}

/**
 * Sees only the transcript. It repeats a call if told that this is safe, or that the person found it not done. Its
 * last words have a number of their own, by which their notice is known.
 */
export function sensibleModel({ messages }) {
  const asked = messages.flatMap(({ role, text }) => (role === "user" && /Do steps ([\d ]+)/.exec(text)?.[1]) || []);
  const steps = asked.flatMap((numbers) => numbers.split(" ").map(Number));

  const calls = steps.flatMap((step) => {
    const results = messages.filter(({ callId }) => callId && stepOf(callId) === step);
    const last = results.at(-1);
    return !last || mayRepeat(last, messages) ? [callFor(step, results.length + 1)] : [];
  });
  if (calls.length > 0) return reply(say("On ", "it"), ...calls.slice(0, 2));
  return say("All done, ", `report ${crypto.randomUUID().slice(0, 13)}`);
}

function mayRepeat(result, messages) {
  if (result.text.includes("safe to make it again")) return true;
  if (!result.text.includes("Do not repeat it")) return false;

  const step = stepOf(result.callId);
  const target = toolOf(step) === "bash" ? `${result.callId} ` : fileOf(step);
  const later = messages.slice(messages.indexOf(result));
  const finding = later.find(({ text }) => text.startsWith("The person checked") && text.includes(target));
  return finding?.text.includes("did not happen") ?? false;
}
