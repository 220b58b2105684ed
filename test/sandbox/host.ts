// A host in a process of its own, to be killed or to run as another user: WORKSPACE COMMAND...
import { removeOwnFolders } from "../../src/host/sandbox/sandbox.ts";
import { openShell } from "./shell.ts";

const [workspace = "", ...commands] = process.argv.slice(2);
const { bash, endRun, own } = await openShell(process.env, workspace);

const outcomes = [];
for (const command of commands) outcomes.push(await bash(command));
endRun();
await removeOwnFolders(own);
console.log(JSON.stringify(outcomes));
