import type { protocolConstants } from "../../build/protocol-constants.ts";

declare const PROTOCOL_CONSTANTS: typeof protocolConstants;

export const protocol = PROTOCOL_CONSTANTS;
