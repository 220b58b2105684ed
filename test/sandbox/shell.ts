import { randomUUID } from "node:crypto";
import { openHome } from "../../src/host/base/home.ts";
import { drawBoundary } from "../../src/host/sandbox/boundary/boundary.ts";
import { JobTable } from "../../src/host/sandbox/jobs.ts";
import { openSandbox } from "../../src/host/sandbox/open.ts";
import { bashTool } from "../../src/host/tools/bash/bash.ts";
import { type ConversationId, newId } from "../../src/protocol/ids.ts";

const log = { info() {}, warn() {}, error() {} };

/** The bash tool as the broker drives it, with every need allowed. */
export async function openShell(env: NodeJS.ProcessEnv, workspace: string) {
  const home = openHome(env);
  const sandbox = await openSandbox({ env, log });
  const jobs = new JobTable(log, () => {});
  const tool = bashTool(sandbox, jobs);
  const run = new AbortController();
  const id = newId<ConversationId>();
  const boundary = (folder = workspace) => drawBoundary(home, { id, extra: { workspace: folder } } as never);

  const plan = (args: object, { cwd = workspace, network = false } = {}) =>
    tool.plan(tool.parameters.parse(args), {
      conversationId: id,
      boundary: boundary(cwd),
      network,
      images: false,
      allows: async () => true,
    });

  const bash = async (
    command: string,
    {
      cwd = workspace,
      signal = run.signal,
      print = (_text: string) => {},
      operationId = randomUUID(),
      ...args
    }: Options = {},
  ) => {
    const prepared = await plan({ command, ...args }, { cwd }).prepare();
    return prepared.run({ id: operationId, signal, print, ask: async () => ({ allowed: false, by: "unattended" }) });
  };

  return { id, jobs, sandbox, tool, boundary: boundary(), own: boundary().own, plan, bash, endRun: () => run.abort() };
}

interface Options {
  cwd?: string;
  signal?: AbortSignal;
  print?: (text: string) => void;
  operationId?: string;
  background?: boolean;
  timeout?: number;
  network?: boolean;
  readable?: string;
  writable?: string;
  outside?: boolean;
}
