import { startApp } from "../../src/testkit/app.ts";
import { bash, write } from "../../src/testkit/model-server/script.ts";
import { describeContract } from "./contract.ts";
import { aionrs, startWithStandIn } from "./subjects.ts";

describeContract({ name: "the built-in agent", agent: "builtin", start: startApp, write, bash });
describeContract({ ...aionrs, name: "the stand-in for aionrs", start: startWithStandIn });
