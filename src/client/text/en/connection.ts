export const connection = {
  lost: "Connection lost. Reconnecting… If Belay has stopped, start it again and this page will catch up.",
  unreachable: "Belay did not answer.",
  unreachableHint: "Check that it is still running, then try again.",
  badReply: "The server answered with HTTP {{status}}.",
  noToken: "This browser needs Belay’s link",
  wrongToken: "This link is not valid",
  tokenHint:
    "Belay lets in only the browsers that have its token. Run this in a terminal, and open the whole address that it prints:",
  unconfined: "No sandbox: commands run unconfined, with all of your access.",
};

declare module "../translate.ts" {
  interface Subjects {
    connection: typeof connection;
  }
}
