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

/** @type {import("dependency-cruiser").IConfiguration} */
export default {
  forbidden: [
    forbid("protocol-imports-no-other-part", { path: "^src/protocol/" }, { path: ownCode, pathNot: "^src/protocol/" }),
    forbid(
      "client-imports-only-protocol",
      { path: "^src/client/" },
      { path: ownCode, pathNot: "^src/(client|protocol)/" },
    ),
    forbid(
      "worker-imports-only-protocol",
      { path: "^src/worker/" },
      { path: ownCode, pathNot: "^src/(worker|protocol)/" },
    ),
    forbid("host-imports-no-interface", { path: "^src/host/" }, { path: "^src/(cli|client|desktop)/" }),
    forbid("only-the-terminal-imports-evals", { pathNot: "^src/(cli|evals)/" }, { path: "^src/evals/" }),
    forbid("evals-import-no-interface", { path: "^src/evals/" }, { path: "^src/(cli|client|desktop)/" }),
    forbid("worker-runs-in-its-own-process", { pathNot: "^src/worker/" }, { path: "^src/worker/" }),
    forbid(
      "only-worker-imports-pi-coding-agent",
      { pathNot: "^src/worker/" },
      { path: "@earendil-works/pi-coding-agent" },
    ),
    forbid(
      "only-models-calls-providers",
      { pathNot: "^src/(worker|host/models|host/conversations/tour|evals/bench)/" },
      { path: "@earendil-works/pi-ai", ...atRunTime },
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
