export const agents = {
  unavailable: "(not available)",
  lookAgain: "Look again",
  noRoute: "{{name}} has no model that it can use.",
  noRouteHint: "Add a provider with a key, or a server of your own.",
  ownSignIn: "Its own sign-in",
  ownTools: "{{name}} runs its own tools, and Belay cannot approve a call that it never asks about.",
  neverAsk: "Its {{tools}} never ask.",
  confined: "It stays in the sandbox, and reaches only its model, its vendor and the hosts that you allow.",
  sharesSignIn: "Its commands may share its sandbox, and can then read its sign-in.",
  mode: {
    auto: "{{name}} still asks, and Belay answers for you, unless a command is destructive.",
    plan: "{{name}} runs with the folder read-only, and its edits are refused. A change of mode reaches its sandbox with the next turn.",
  },
  unconfined: "No sandbox works here, so it runs unconfined.",
};

declare module "../translate.ts" {
  interface Subjects {
    agents: typeof agents;
  }
}
