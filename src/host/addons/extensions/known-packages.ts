import type { ExtensionSpec } from "../../../protocol/pipe/extensions.ts";

/** What a package needs, or lacks here, that cannot be learnt by loading it. */
interface KnownPackage extends Pick<ExtensionSpec, "defaults"> {
  /** It can do nothing without these on PATH. */
  programs?: string[];
  limit?: string;
}

const KNOWN = new Map<string | undefined, KnownPackage>(
  Object.entries<KnownPackage>({
    "pi-web-access": {
      // No name can be looked up inside. The proxy does that, and makes the same check for local addresses.
      defaults: { "web-search.json": { ssrf: { trustEnvProxy: true } } },
    },
    "pi-subagents": {
      defaults: { "extensions/subagent/config.json": { asyncByDefault: false } },
      limit:
        "Its subagents run only in the foreground, since a background run needs a copy of Pi that holds your keys. They can change the workspace only if it is granted that.",
    },
    "pi-markdown-preview": {
      programs: ["pandoc"],
      limit: "It exports files. Its previews need Pi's terminal or your browser, and it can reach neither.",
    },
  }),
);

export function knownPackage(name: string | undefined): KnownPackage {
  return KNOWN.get(name) ?? {};
}
