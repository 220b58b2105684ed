import { type Endpoint, type EndpointName, endpoints } from "../../protocol/api.ts";
import { MAX_CONTENDERS } from "../../protocol/comparisons.ts";
import { MAX_ATTACHED_FILES, MAX_MESSAGE_CHARS, MAX_UPLOAD_BYTES } from "../../protocol/conversations.ts";
import { MAX_IMPORT_BYTES } from "../../protocol/library.ts";
import { HEARTBEAT_MS, SOCKET_PATH } from "../../protocol/socket.ts";
import { DEFAULT_CAPTURE_HOURS } from "../../protocol/traces.ts";

type Address = Pick<Endpoint, "method" | "path">;

const addresses = Object.entries(endpoints).map(([name, { method, path }]) => [name, { method, path }]);

/** Read at build time and inlined, which keeps the protocol's schemas, and zod, out of the page. */
export const protocolConstants = {
  endpoints: Object.fromEntries(addresses) as Record<EndpointName, Address>,
  heartbeatMs: HEARTBEAT_MS,
  maxMessageChars: MAX_MESSAGE_CHARS,
  maxUploadBytes: MAX_UPLOAD_BYTES,
  maxAttachedFiles: MAX_ATTACHED_FILES,
  maxImportBytes: MAX_IMPORT_BYTES,
  maxContenders: MAX_CONTENDERS,
  captureHours: DEFAULT_CAPTURE_HOURS,
  socketPath: SOCKET_PATH,
};
