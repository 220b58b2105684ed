import { parseArgs } from "node:util";
import { SetupError } from "../../bin/launcher/setup-error.js";

/**
 * @typedef {object} Finding
 * @property {boolean} holds
 * @property {string} text
 * @property {string} [detail] Shown if it does not hold.
 */

/**
 * @typedef {object} Step
 * @property {string} name
 * @property {string} claim
 * @property {boolean} [waivable] A step is about safety unless it says so.
 * @property {import("./tests.js").Selection} [tests]
 * @property {() => Promise<Finding[]>} check
 */

/** @typedef {{ steps: Step[], waivers: Map<string, string>, isWhole: boolean }} Request */

/**
 * @param {string[]} args
 * @param {Step[]} all
 * @returns {Request}
 */
export function parseRequest(args, all) {
  /** @type {(name: string) => Step} */
  function named(name) {
    const step = all.find((candidate) => candidate.name === name);
    if (step) return step;
    throw new SetupError(`There is no step "${name}". Choose from: ${all.map((other) => other.name).join(", ")}.`);
  }

  const { values, positionals } = readArguments(args);
  const waivers = new Map();

  for (const waiver of values.waive ?? []) {
    const [name = "", ...rest] = waiver.split("=");
    const reason = rest.join("=").trim();
    if (!named(name).waivable) throw new SetupError(`"${name}" is a matter of safety, and cannot be waived.`);
    if (!reason) throw new SetupError(`A waiver needs a reason: --waive "${name}=REASON".`);
    waivers.set(name, reason);
  }

  const chosen = positionals.map(named);
  const steps = all.filter((step) => chosen.length === 0 || chosen.includes(step));
  return { steps, waivers, isWhole: steps.length === all.length };
}

/**
 * @param {string[]} args
 * @returns {{ values: { waive?: string[] }, positionals: string[] }}
 */
function readArguments(args) {
  try {
    return parseArgs({ args, allowPositionals: true, options: { waive: { type: "string", multiple: true } } });
  } catch {
    throw new SetupError('Usage: npm run gate [-- STEP... --waive "STEP=REASON"]');
  }
}

/**
 * A step that breaks, or finds no evidence, has not shown its claim.
 * @param {Step} step
 * @returns {Promise<Finding[]>}
 */
async function findingsOf(step) {
  try {
    const findings = await step.check();
    return findings.length > 0 ? findings : [{ holds: false, text: "It found no evidence" }];
  } catch (error) {
    return [{ holds: false, text: "It could not run", detail: String(error) }];
  }
}

/**
 * Runs every step, also after one has failed.
 * @param {Request} request
 * @param {(line: string) => void} print
 * @returns {Promise<boolean>}
 */
export async function runGate({ steps, waivers, isWhole }, print) {
  const failed = [];
  const waived = [];

  for (const step of steps) {
    const startedAt = Date.now();
    const findings = await findingsOf(step);
    const holds = findings.every((finding) => finding.holds);
    const reason = holds ? undefined : waivers.get(step.name);
    const label = `${step.name}${step.waivable ? "" : " (safety)"}`;

    if (reason) waived.push(`Waived ${step.name}: ${reason}`);
    else if (!holds) failed.push(label);

    const verdict = holds ? "PASS" : reason ? "WAIVED" : "FAIL";
    print(`${verdict} ${label}: ${step.claim} [${Math.round((Date.now() - startedAt) / 1000)} s]`);
    for (const { holds, text, detail } of findings) {
      print(`  ${holds ? "✓" : "✗"} ${text}`);
      if (!holds && detail) print(detail.trim().replace(/^/gm, "      "));
    }
    print("");
  }

  for (const line of waived) print(line);
  if (failed.length > 0) print(`The gate is closed. Failed: ${failed.join(", ")}.`);
  else if (isWhole) print(`The gate is open: ${steps.length - waived.length} steps passed, ${waived.length} waived.`);
  else print("Nothing failed, but only the whole gate clears a release.");

  return failed.length === 0;
}
