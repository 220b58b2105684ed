import { homedir } from "node:os";
import { test } from "vitest";
import { findAionrs } from "../../src/host/agents/aionrs/driver.ts";
import { startApp } from "../../src/testkit/app.ts";
import { bash, write } from "../../src/testkit/model-server/script.ts";
import { describeContract } from "./contract.ts";
import { aionrs, startWithStandIn } from "./subjects.ts";

describeContract({ name: "the built-in agent", agent: "builtin", start: startApp, write, bash });

for (const behaviour of ["spec", "actual"] as const) {
  const start = (options) => startWithStandIn(options, behaviour);
  describeContract({ ...aionrs, name: `the stand-in for aionrs (${behaviour})`, start });
}

const real = findAionrs(process.env, homedir());
if (real) {
  const start = (options) => startApp({ ...options, env: { AION_CLI_PATH: real } });
  describeContract({ ...aionrs, name: "the real aionrs", start });
} else {
  const why = "No aionrs was found by AION_CLI_PATH, in ~/.aionui/bin or on PATH, so only its stand-in is tested.";
  process.stderr.write(`${why}\n`);
  test("the real aionrs", ({ skip }) => skip(why));
}
