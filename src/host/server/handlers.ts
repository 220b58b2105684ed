import type { Endpoints } from "../../protocol/api.ts";
import type { Host } from "../host.ts";
import { changeHandlers } from "./handlers/changes.ts";
import { conversationHandlers } from "./handlers/conversations.ts";
import { diagnosticHandlers } from "./handlers/diagnostics.ts";
import { extensionHandlers } from "./handlers/extensions.ts";
import { fileHandlers } from "./handlers/files.ts";
import type { HandlersOf } from "./handlers/handler.ts";
import { hostHandlers } from "./handlers/host.ts";
import { libraryHandlers } from "./handlers/library.ts";
import { mcpHandlers } from "./handlers/mcp.ts";
import { routeHandlers } from "./handlers/routes.ts";
import { safetyHandlers } from "./handlers/safety.ts";
import { skillHandlers } from "./handlers/skills.ts";
import { traceHandlers } from "./handlers/traces.ts";
import { usageHandlers } from "./handlers/usage.ts";

export function createHandlers(host: Host): HandlersOf<Endpoints> {
  return {
    ...hostHandlers(host),
    ...routeHandlers(host),
    ...conversationHandlers(host),
    ...safetyHandlers(host),
    ...changeHandlers(host),
    ...fileHandlers(host),
    ...diagnosticHandlers(host),
    ...usageHandlers(host),
    ...traceHandlers(host),
    ...skillHandlers(host),
    ...mcpHandlers(host),
    ...libraryHandlers(host),
    ...extensionHandlers(host),
  };
}
