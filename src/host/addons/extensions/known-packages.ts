import type { Text } from "../../../protocol/phrases/fill.ts";
import { say } from "../../../protocol/phrases/say.ts";
import type { ExtensionSpec } from "../../../protocol/pipe/extensions.ts";

/** What a package needs, or lacks here, that cannot be learnt by loading it. */
interface KnownPackage extends Pick<ExtensionSpec, "defaults"> {
  /** It can do nothing without these on PATH. */
  programs?: string[];
  limit?: Text;
}

const KNOWN = new Map<string | undefined, KnownPackage>(
  Object.entries<KnownPackage>({
    "pi-web-access": {
      // No name can be looked up inside. The proxy does that, and makes the same check for local addresses.
      defaults: { "web-search.json": { ssrf: { trustEnvProxy: true } } },
    },
    "pi-subagents": {
      defaults: { "extensions/subagent/config.json": { asyncByDefault: false } },
      limit: say("extensions.foregroundOnly"),
    },
    "pi-markdown-preview": {
      programs: ["pandoc"],
      limit: say("extensions.exportsOnly"),
    },
  }),
);

export function knownPackage(name: string | undefined): KnownPackage {
  return KNOWN.get(name) ?? {};
}
