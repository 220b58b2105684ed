import { closeSync, openSync, readSync, writeSync } from "node:fs";
import { isatty } from "node:tty";

/** @returns {boolean} */
export function hasTerminal() {
  return isatty(0) || isatty(2);
}

/**
 * Asks on the terminal, where Enter means yes. Without a terminal the answer is yes. Piped input is left unread.
 * @param {string} question
 * @returns {boolean}
 */
export function confirm(question) {
  if (!hasTerminal()) {
    return true;
  }

  const terminal = isatty(0) ? 0 : openSync("/dev/tty", "r");
  const line = Buffer.alloc(1024);

  writeSync(isatty(2) ? 2 : terminal, `${question} [Y/n] `);
  const length = readSync(terminal, line, 0, line.length, null);

  if (terminal !== 0) {
    closeSync(terminal);
  }

  return length > 0 && /^(y|yes)?$/i.test(line.toString("utf8", 0, length).trim());
}
