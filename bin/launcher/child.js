import { spawn } from "node:child_process";
import { once } from "node:events";
import { constants } from "node:os";

/**
 * @typedef {object} Ending
 * @property {number | null} code
 * @property {NodeJS.Signals | null} signal The signal that killed the child.
 * @property {NodeJS.Signals} [interruption] The last signal that this process received meanwhile.
 */

/** @type {NodeJS.Signals[]} */
const relayedSignals = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"];

/**
 * Old Nodes cannot replace themselves with another program, so a small shell stands between parent and child. It reads
 * the child's id, then the name of each signal that the parent receives.
 *
 * - A signal that reached the shell too went to the whole process group, as Ctrl-C does. The child already has it, and
 *   would take a copy for a second Ctrl-C. A variable named after the signal counts these. Any other is passed on.
 * - Its input ends only if the parent was killed outright. Then it kills the child, however busy that is.
 */
const relayScript = `
for signal in INT TERM HUP QUIT; do
  trap ": \\$(($signal += 1)); woken=yes" "$signal"
done
read -r child || exit
while :; do
  woken=
  if read -r signal; then
    if [ $(($signal)) -gt 0 ]; then : $(($signal -= 1)); else kill -s "$signal" "$child"; fi
  elif [ -z "$woken" ]; then
    kill -s KILL "$child"
    exit
  fi
done`;

/**
 * @returns {{ send: (line: string) => void, stop: () => Promise<unknown> }}
 */
function startRelay() {
  // Windows sends Ctrl-C to every process of a console, and ends a Node process's children with it.
  if (process.platform === "win32") {
    return { send: () => {}, stop: async () => {} };
  }

  const shell = spawn("/bin/sh", ["-c", relayScript], { stdio: ["pipe", "ignore", "ignore"], env: {} });
  const ended = once(shell, "exit");

  // The shell is gone early only if the process group was signalled as it started, which ends the child too.
  shell.stdin.on("error", () => {});

  return {
    send: (line) => void shell.stdin.write(`${line}\n`),
    stop: () => {
      shell.kill("SIGKILL");
      return ended;
    },
  };
}

/**
 * Runs a program that shares this process's terminal and streams, gets each of its signals once, and dies with it.
 * @param {string} program
 * @param {string[]} args
 * @param {import("node:child_process").SpawnOptions} [options]
 * @returns {Promise<Ending>}
 */
export async function runChild(program, args, options) {
  const relay = startRelay();
  /** @type {NodeJS.Signals | undefined} */
  let interruption;

  /** @type {(signal: NodeJS.Signals) => void} */
  const passOn = (signal) => {
    interruption = signal;
    relay.send(signal.slice("SIG".length));
  };

  for (const signal of relayedSignals) {
    process.on(signal, passOn);
  }

  try {
    const child = spawn(program, args, { stdio: "inherit", ...options });

    if (child.pid !== undefined) {
      relay.send(`${child.pid}`);
    }

    const [code, signal] = await once(child, "exit");

    return { code, signal, interruption };
  } finally {
    await relay.stop();

    for (const signal of relayedSignals) {
      process.off(signal, passOn);
    }
  }
}

/**
 * Ends this process the way a child ended.
 * @param {Ending} ending
 * @returns {never}
 */
export function endLike({ code, signal }) {
  if (signal) {
    process.kill(process.pid, signal);
  }

  // Node survives a few signals, such as SIGPIPE. A shell would report those like this.
  process.exit(signal ? 128 + constants.signals[signal] : code);
}
