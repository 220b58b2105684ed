import { randomUUID } from "node:crypto";
import { openHome } from "../../src/host/base/home.ts";
import { drawBoundary, type Terms } from "../../src/host/sandbox/boundary/boundary.ts";
import { enclosingWorkTree } from "../../src/host/sandbox/boundary/folders.ts";
import { JobTable } from "../../src/host/sandbox/jobs.ts";
import { openSandbox } from "../../src/host/sandbox/open.ts";
import { bashTool } from "../../src/host/tools/bash/bash.ts";
import type { Need } from "../../src/host/tools/tool.ts";
import { type ConversationId, newId } from "../../src/protocol/ids.ts";
import type { Alert } from "../../src/protocol/messages.ts";
import type { Decision } from "../../src/protocol/permission.ts";

const log = { info() {}, warn() {}, error() {} };

/** Nobody is there to allow a host that the call itself has not asked for. */
const ask = async (need: Need): Promise<Decision> =>
  "approved" in need ? { allowed: true, by: "person" } : { allowed: false, by: "unattended" };

/** The bash tool as the broker drives it, with every need of its plan allowed. */
export async function openShell(env: NodeJS.ProcessEnv, workspace: string) {
  const home = openHome(env);
  const sandbox = await openSandbox({ env, log });
  const alerts: { operationId: string; alert: Alert }[] = [];
  const jobs = new JobTable(log, () => {}, {
    started() {},
    ended() {},
    noteTold() {},
    alerted: (_, operationId, alert) => void alerts.push({ operationId, alert }),
    list: () => [],
    readOutput: async () => "",
  });
  const tool = bashTool(sandbox, jobs);
  const run = new AbortController();
  const id = newId<ConversationId>();
  const terms: Terms = {};
  const boundary = (folder = workspace) => {
    const extra = { workspace: folder, attachedDirs: [enclosingWorkTree(home, folder) ?? []].flat() };
    return drawBoundary(home, { id, extra }, terms);
  };

  const plan = (args: object, { cwd = workspace, network = false } = {}) =>
    tool.plan(tool.parameters.parse(args), {
      conversationId: id,
      boundary: boundary(cwd),
      network,
      images: false,
      documents: undefined as never,
      allows: async () => true,
      hosts: { services: () => [], decide: ask, record() {} },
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
    return prepared.run({ id: operationId, signal, print, ask });
  };

  return {
    id,
    jobs,
    alerts,
    sandbox,
    tool,
    terms,
    draw: boundary,
    boundary: boundary(),
    own: boundary().own,
    plan,
    bash,
    endRun: () => run.abort(),
  };
}

interface Options {
  cwd?: string;
  signal?: AbortSignal;
  print?: (text: string) => void;
  operationId?: string;
  background?: boolean;
  timeout?: number;
  network?: boolean;
  hosts?: string[];
  readable?: string;
  writable?: string;
  outside?: boolean;
}
