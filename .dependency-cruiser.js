/**
 * @param {string} name
 * @param {import("dependency-cruiser").IFromRestriction} from
 * @param {import("dependency-cruiser").IToRestriction} to
 * @returns {import("dependency-cruiser").IForbiddenRuleType}
 */
function forbid(name, from, to) {
  return { name, severity: "error", from, to };
}

const ownCode = "^(src|bin|scripts|test)/";
const atRunTime = { dependencyTypesNot: ["type-only", "type-import"] };

/** The host's top folders, the highest first. */
const hostLayers = [
  ...["server", "observe", "away", "conversations", "agents", "addons", "broker"],
  ...["tools", "run", "models", "sandbox", "store", "base"],
];
/** These two wire the layers together, and say what the server and the terminal can ask. */
const wiring = "(start|host)\\.ts$";

/** The page's top folders, the highest first: its screens, and from `composer` on what they stand on. */
const clientLayers = [
  ...["app", "settings", "home", "away", "conversation", "panel", "observe"],
  ...["composer", "views", "controls", "state", "text"],
];
/** The page's entry, and what runs in Node while it is built. */
const clientOutside = "(main\\.tsx$|vite\\.config\\.ts$|build/)";

/**
 * Each layer imports only itself and those after it, types and lazy imports included.
 * @param {string} part
 * @param {string[]} layers
 * @param {Record<string, string>} exceptions A file outside the layers, by the one layer that may import it
 */
function layerRules(part, layers, exceptions) {
  return layers.map((layer, index) => {
    const allowed = layers.slice(index).map((lower) => `${lower}/`);
    if (exceptions[layer]) allowed.push(exceptions[layer]);

    return forbid(
      "layers-import-downwards",
      { path: `^src/${part}/${layer}/` },
      { path: `^src/${part}/`, pathNot: `^src/${part}/(${allowed.join("|")})` },
    );
  });
}

/** @type {import("dependency-cruiser").IConfiguration} */
export default {
  forbidden: [
    ...layerRules("host", hostLayers, { server: "host\\.ts$" }),
    ...layerRules("client", clientLayers, { state: "build/protocol-constants\\.ts$" }),
    forbid(
      "client-files-are-in-a-layer",
      { path: "^src/client/", pathNot: `^src/client/((${clientLayers.join("|")})/|${clientOutside})` },
      {},
    ),
    forbid(
      "host-files-are-in-a-layer",
      { path: "^src/host/", pathNot: `^src/host/((${hostLayers.join("|")})/|${wiring})` },
      {},
    ),
    forbid("wiring-imports-no-server", { path: `^src/host/${wiring}` }, { path: "^src/host/server/" }),
    forbid("protocol-imports-no-other-part", { path: "^src/protocol/" }, { path: ownCode, pathNot: "^src/protocol/" }),
    forbid(
      "client-imports-only-protocol",
      { path: "^src/client/" },
      { path: ownCode, pathNot: "^src/(client|protocol)/" },
    ),
    forbid(
      "extensions-import-only-protocol",
      { path: "^src/extensions/" },
      { path: ownCode, pathNot: "^src/(extensions|protocol)/" },
    ),
    forbid(
      "skills-import-only-text-decoding",
      { path: "^src/skills/" },
      { path: ownCode, pathNot: "^src/(skills/|host/base/text\\.ts$)" },
    ),
    forbid("skills-run-as-commands", { pathNot: "^src/skills/" }, { path: "^src/skills/" }),
    forbid("host-imports-no-interface", { path: "^src/host/" }, { path: "^src/(cli|client|desktop)/" }),
    forbid("only-the-terminal-imports-evals", { pathNot: "^src/(cli|evals)/" }, { path: "^src/evals/" }),
    forbid("evals-import-no-interface", { path: "^src/evals/" }, { path: "^src/(cli|client|desktop)/" }),
    forbid("extensions-run-in-their-own-process", { pathNot: "^src/extensions/" }, { path: "^src/extensions/" }),
    forbid(
      "the-host-takes-pi-coding-agent-through-one-file",
      { pathNot: "^src/(extensions/|host/agents/builtin/pi-internals\\.ts$)" },
      { path: "@earendil-works/pi-coding-agent" },
    ),
    forbid(
      "only-models-calls-providers",
      { pathNot: "^src/(extensions|host/models|host/conversations/tour|evals/bench)/" },
      { path: "@earendil-works/pi-ai", pathNot: "pi-ai/dist/(utils/|models\\.)", ...atRunTime },
    ),
    forbid(
      "only-store-imports-sqlite",
      { pathNot: "^src/(host/store/|host/base/locks\\.ts$|testkit/)" },
      { path: "^(node:)?sqlite$" },
    ),
    forbid("testkit-is-not-shipped", { pathNot: "^src/testkit/" }, { path: "^(src/testkit|test)/" }),
    forbid("launcher-needs-only-node", { path: "^bin/" }, { pathNot: "^bin/", dependencyTypesNot: ["core"] }),
    forbid("no-cycles", {}, { circular: true, viaOnly: atRunTime }),
    // An import that cannot be followed would slip past the rules above.
    forbid("imports-resolve", {}, { couldNotResolve: true }),
  ],
  options: {
    doNotFollow: { path: "node_modules" },
    tsPreCompilationDeps: true,
    enhancedResolveOptions: { exportsFields: ["exports"], conditionNames: ["import", "node", "default", "types"] },
  },
};
