import { basename, relative } from "node:path";
import { quoteWords } from "../../../protocol/shell-words.ts";
import { isWithin } from "../../base/paths.ts";
import type { Command } from "../../sandbox/sandbox.ts";
import type { CutOutput } from "../output.ts";
import type { Outcome } from "../tool.ts";
import { explainPaths } from "./path-notes.ts";

const MAX_DESCRIPTION_LENGTH = 200;
const NO_ROUTE =
  /network is unreachable|could(?: not|n't) resolve|failure in name resolution|name or service not known|\b(?:EAI_AGAIN|ENOTFOUND|ENETUNREACH)\b/i;
/** As macOS refuses a port. */
const NO_PORT = /\b(?:listen|connect) EPERM\b|\bbind\b.{0,80}not permitted/i;
const NO_SERVICE = /connection refused|could(?: not|n't) connect|failed to connect|\bECONNREFUSED\b/i;
const READ_ONLY = /read-only file system|\bEROFS\b/i;
const UNCHANGEABLE = /read-?only (?:file system|database)|resource busy|\bE(?:ROFS|BUSY)\b/i;
const MAX_NAMED_PATHS = 5;
const GIT_GUARD =
  /could not (?:write|commit) config file|could not set '(?:remote|branch)\.|\.(?:git|gitconfig|githooks|husky|belay)\b.{0,200}(?:resource busy|read-only file system)/i;
const REMOVES_GIT = /\brm\b[^|;&\n]{0,200}\s(?:\.\/)?\.git(?:\/\*?)?(?:[\s;&|]|$)/;
const BUSY_PACKAGE = /\bE(?:BUSY|XDEV)\b.{0,500}node_modules|node_modules.{0,500}resource busy/;
const ACROSS_MOUNTS = /^fatal: renaming .*cross-device link/im;
const CROSS_DEVICE = /cross-device link/i;
const NO_LOGIN =
  /permission denied \(publickey|host key verification failed|could not read (?:username|password)|authentication failed|\b(?:ENEEDAUTH|E401)\b|unable to locate credentials|gh auth login/i;
const NO_SIGNING =
  /gpg failed to sign|couldn't load public key|couldn't get agent socket|failed to write commit object|unable to sign the tag/i;
const NO_SOCKET = /docker\.sock|docker daemon|connect to (?:system scope )?bus|\.s\.PGSQL|mysqld\.sock/i;
/** A pipe such as `| tail` hides a failure's exit code, and git reports some with 0. These errors count even then. */
const PLAIN_BLOCK =
  /: (?:read-only file system|device or resource busy)$|^error: (?:could not write config file|unable to sign the tag)|^fatal: failed to write commit object|unable to unlink .*busy$|could not resolve host: |getaddrinfo EAI_AGAIN|temporary failure in name resolution/i;

/** A command's output, followed by what Belay has to say about it. */
export function conclude(state: Outcome["state"], output: CutOutput, notes: string[]): Outcome {
  if (notes.length === 0) return { ...output, state, text: output.text || "[No output]" };

  const remarks = notes.map((note) => `[${note}]`).join("\n");
  return { ...output, state, text: `${output.text.trimEnd()}\n\n${remarks}`.replace(/^\n+/, "") };
}

export function firstLine(command: string): string {
  const whole = command.trim();
  const [line = ""] = whole
    .slice(0, MAX_DESCRIPTION_LENGTH)
    .toWellFormed()
    .split(/[\r\n]/);
  return line.length < whole.length ? `${line} …` : line;
}

/**
 * What the sandbox probably blocked, going by a command's output, and what the model can do about it. These are hints:
 * nothing is decided by them. `wasRefused`: the result already tells of a connection that was not allowed.
 */
export function explainBlocks(command: Command, output: string, failed: boolean, wasRefused: boolean): string[] {
  const errors = failed ? [output] : output.split("\n").filter((line) => PLAIN_BLOCK.test(line));
  const notes = explainFailure(command, errors.join("\n"), wasRefused);
  return [...explainPaths(command, output, failed), ...notes].map((note) => `Sandbox: ${note}`);
}

/** An error need not name its file, so with none named, all that is read-only for this reason is. */
function explainUncopied({ script, boundary, granted, isJob = false }: Command, output: string): string | undefined {
  const all = UNCHANGEABLE.test(output) ? boundary.uncopied(isJob) : [];
  const kept = all.filter((path) => !granted.some((grant) => isWithin(grant, path)));
  const named = kept.filter((path) => `${script} ${output}`.includes(basename(path)));
  const paths = (named.length > 0 ? named : kept).slice(0, MAX_NAMED_PATHS);
  if (paths.length === 0) return undefined;

  const names = paths.map((path) => JSON.stringify(relative(boundary.workspace, path) || "."));
  return (
    `checkpoints have no copy of ${names.join(", ")}, mostly for its size. A change could not be rewound, so it is ` +
    "read-only. To ask, call again with writable set to that, or a folder that holds it, and a reason. The person " +
    `can allow it for good with ${quoteWords(["belay", "grants", "add", "write", ...paths.slice(0, 1)])}.`
  );
}

function explainFailure(command: Command, output: string, wasRefused: boolean): string[] {
  const { script, boundary, isJob } = command;
  const notes: string[] = [];

  const offline = NO_ROUTE.test(output);
  if (NO_SOCKET.test(output)) {
    notes.push(
      "the sockets of this machine's services are hidden. To ask for them, call again with outside: true and a reason.",
    );
  } else if (offline && !wasRefused) {
    notes.push(
      "the only way out is the HTTP proxy in $HTTPS_PROXY, which this program did not use. Point it there, or ask with outside: true.",
    );
  } else if (process.platform === "darwin" && NO_PORT.test(output)) {
    notes.push(
      'on macOS, localhost is the whole machine\'s. To use it, call again with hosts: ["localhost"], or use --allow-host localhost.',
    );
  } else if (NO_SERVICE.test(output) && !wasRefused) {
    notes.push(
      "localhost is this conversation's own. For a service of the person's machine, call again with " +
        'hosts: ["localhost:PORT"]. The person can also allow it with --allow-host localhost:PORT.',
    );
  }

  if (NO_LOGIN.test(output) || ((offline || wasRefused) && /\bgit\s+push\b/.test(script))) {
    notes.push(
      "SSH keys and stored logins are hidden, even with network. To ask for them, as for git push, call again with just that command, outside: true and a reason.",
    );
  }
  if (NO_SIGNING.test(output)) {
    notes.push(
      "the person's settings have git sign its work (commit.gpgsign), and signing keys are hidden. Do not turn signing " +
        "off: call again with just that command, outside: true and a reason.",
    );
  }

  const uncopied = explainUncopied(command, output);
  if (boundary.readOnly && READ_ONLY.test(output)) {
    notes.push(
      "this is plan mode, so commands can write only in $TMPDIR, and no path can be asked for. Put this step in your plan.",
    );
  } else if (isJob && READ_ONLY.test(output) && /\bgit\b/.test(`${script} ${output}`)) {
    notes.push(
      'a background job can only read git\'s folder. Run this without background, or ask with writable: ".git" and a reason.',
    );
  } else if (GIT_GUARD.test(output) && REMOVES_GIT.test(script)) {
    notes.push(
      "git's guarded files stayed, but the rest of that git folder is gone, with its history. Tell the person: " +
        "a rewind of this turn brings it back.",
    );
  } else if (GIT_GUARD.test(output)) {
    notes.push(
      "git's configuration and hooks and .belay/ are guarded, as they run code outside the sandbox later. To ask, " +
        'call again with a reason and writable set to that path, such as ".git/hooks". To move or delete a nested ' +
        "repository, set it to that folder. A git switch or the like can change tracked ones in a call that runs " +
        "nothing but git. Git's global settings cannot be changed: use -c or the repository's own.",
    );
  } else if (uncopied) {
    notes.push(uncopied);
  } else if (boundary.denials.length > 0 && BUSY_PACKAGE.test(output)) {
    notes.push(
      "a package that holds a denied file cannot be replaced. Run rm -rf node_modules in a call of its own, and then install.",
    );
  } else if (boundary.view && CROSS_DEVICE.test(output)) {
    notes.push(
      "in a draft, a folder that was there before cannot be renamed in place. Use mv and git add, not git mv.",
    );
  } else if (ACROSS_MOUNTS.test(output)) {
    notes.push("a folder that holds a guarded or denied file is a mount of its own. Use mv and git add, not git mv.");
  } else if (READ_ONLY.test(output)) {
    notes.push(
      "only the workspace and $TMPDIR are writable. To ask for one more path, call again with writable set to it and a reason.",
    );
  }
  return notes;
}
