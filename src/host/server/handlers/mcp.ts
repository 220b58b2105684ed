import type { mcpEndpoints } from "../../../protocol/endpoints/mcp.ts";
import type { Host } from "../../host.ts";
import { done, type HandlersOf } from "./handler.ts";

export function mcpHandlers({ mcp }: Host): HandlersOf<typeof mcpEndpoints> {
  return {
    listMcpServers: ({ query }) => mcp.list(query),
    addMcpServers: ({ body }) => done(mcp.add(body.json)),
    changeMcpServer: ({ params, body }) => done(mcp.change(params.name, body)),
    removeMcpServer: ({ params }) => done(mcp.remove(params.name)),
    restartMcpServer: ({ params, body }) => done(mcp.restart(params.name, body.workspace)),
    signInToMcpServer: async ({ params, body }) => ({ url: (await mcp.signIn(params.name, body.workspace)).url }),
    signOutOfMcpServer: ({ params, body }) => done(mcp.signOut(params.name, body.workspace)),
  };
}
