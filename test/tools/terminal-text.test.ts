import { expect, onTestFinished, test } from "vitest";
import { asShown, TerminalText } from "../../src/protocol/terminal-text.ts";
import { makePlace } from "../sandbox/place.ts";

const E = "\x1b";

test.each([
  ["colours", `${E}[1;38;5;196mred${E}[0m ${E}[38:2::1:2:3mx${E}(B${E}[m`, "red x"],
  ["a progress bar", "a\n 10%\r 50%\r100%\nb\n", "a\n100%\nb\n"],
  ["an erased line", `working…\r${E}[Kok\nlong line${E}[2K${E}[1Gx`, "ok\nx"],
  ["CRLF, as from ssh -t", "a\r\nb\r\r\nc\r", "a\nb\nc"],
  ["a spinner, and a manual's bold", "|\b/\b-\bN\bN_\bA", "NA"],
  [
    "layers, as docker draws them",
    `a: 1\nb: 1\n${E}[2A${E}[2Ka: 2\r${E}[2B${E}[1A${E}[2Kb: 2\r${E}[1Bend`,
    "a: 2\nb: 2\nend",
  ],
  ["a block that is redrawn shorter", `top\n1\n2\n3\n${E}[3F${E}[Jdone\n`, "top\ndone\n"],
  ["lines erased upwards", `top\n1\n2\n${E}[2K${E}[1A${E}[2K${E}[1A${E}[2K${E}[Gdone\n`, "top\ndone\n"],
  ["a saved cursor", `a${E}7one\ntwo\nsix\n${E}8${E}[Jb${E}[?25h`, "ab"],
  ["a cursor that was never saved", `a\nb${E}8c`, "a\nbc"],
  ["a link and a title", `${E}]8;;file:///a${E}\\name${E}]8;;${E}\\${E}]0;title\x07!`, "name!"],
  ["a title that never ends", `${E}]0;title\nerror\n`, "\nerror\n"],
  ["a cleared screen", `error${E}[2J${E}[3J${E}[Hagain\n${E}cok`, "error\nagain\nok"],
  ["moves past the edges", `a${E}[99A${E}[99B${E}[99Db${E}[999999999Cc`, `b${" ".repeat(499)}c`],
  ["other text", "名\t😀\0 \n\n", "名\t😀\0 \n\n"],
])("%s: the text is a terminal's, however it is split", (_, output, shown) => {
  const terminal = new TerminalText();
  expect(asShown(output)).toBe(shown);
  expect([...output].map((piece) => terminal.write(piece)).join("") + terminal.rest).toBe(shown);
});

test("long output loses nothing, and little of it is held back", () => {
  for (const piece of ["line\n".repeat(999), "x".repeat(7001), `${"😀".repeat(9000)}\n`]) {
    const terminal = new TerminalText();
    const settled = Array.from({ length: 50 }, () => terminal.write(piece)).join("");
    expect(settled + terminal.rest === piece.repeat(50)).toBe(true);
    expect(terminal.rest.length).toBeLessThan(50_000);
  }
});

test("9,000 coloured updates leave the start, the last state and the end, of a command and of a job", async () => {
  const { bash, jobs, id } = await makePlace();
  onTestFinished(() => jobs.close());
  const command = String.raw`echo start; printf '\r\033[32mdownloading the package: %d of 9000\033[0m' $(seq 9000); echo; echo end`;
  const shown = "start\ndownloading the package: 9000 of 9000\nend\n";

  expect(await bash(command)).toEqual({
    state: "completed",
    exitCode: 0,
    text: expect.stringMatching(`^${shown}\n.*wrote over`),
  });

  await bash(command, { background: true });
  await expect.poll(() => jobs.read(id, jobs.list(id)[0].id)).toBe(shown);
});
