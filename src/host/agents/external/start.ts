import type { RunHosts } from "../../broker/hosts.ts";
import type { Boundary } from "../../sandbox/boundary/boundary.ts";
import { reachablePath } from "../../sandbox/bubblewrap/mounts.ts";
import type { ExternalParts, RuntimeContext } from "./driver.ts";
import type { McpRelay } from "./mcp-relay.ts";
import { type AgentLaunch, type AgentProcess, openGate, startAgent } from "./process.ts";
import { AgentShell } from "./shell.ts";

export interface ShellLaunch extends Omit<AgentLaunch, "relays"> {
  /** The folder that is to hold Belay's shell. It is read-only for the agent. */
  given: string;
  /** That of the commands that it runs. */
  commandBoundary: Boundary;
  hookVariable?: string;
}

/** Starts an agent beside Belay's shell for it. It has ended only once its commands have too, and `mcp` is closed. */
export async function startWithShell(
  parts: ExternalParts & RuntimeContext,
  launch: ShellLaunch,
  hosts: RunHosts,
  mcp: McpRelay | undefined,
): Promise<{ process: AgentProcess; shell: AgentShell }> {
  const { given: folder, commandBoundary: boundary, services, hookVariable } = launch;
  let opened: AgentShell | undefined;
  const close = (): Promise<unknown> => Promise.all([opened?.close(), mcp?.close()]);

  try {
    const network = openGate(parts.agentId, { hosts: [], services }, hosts);
    const command = { boundary, network, granted: [], guardsSettings: true };
    const shell = await AgentShell.open({ ...parts, folder, hookVariable, command });
    opened = shell;

    const relays = mcp ? [shell.host, mcp.host] : [shell.host];
    const process = await startAgent(parts, { ...launch, relays }, hosts);
    const hasLeftovers = async (): Promise<boolean> => shell.isBusy;
    return { process: { ...process, ended: process.ended.finally(close), hasLeftovers }, shell };
  } catch (error) {
    await close();
    throw error;
  }
}

/** What the sandbox would give the agent as its PATH. Belay's shell goes in front of that. */
export function agentPath(host: NodeJS.ProcessEnv, boundary: Boundary): string {
  return reachablePath({ PATH: [host.PATH ?? [], ...boundary.programs].flat().join(":") }, boundary);
}
