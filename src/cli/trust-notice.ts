import type { Trust } from "../host/addons/trust/trust.ts";
import { quoteWords } from "../protocol/shell-words.ts";
import type { TrustOffer } from "../protocol/trust.ts";
import { printNotice } from "./terminal/output.ts";

const NOUNS = {
  servers: "MCP servers",
  extensions: "extensions",
  skills: "skills",
  templates: "prompt templates",
  subagents: "subagents",
};

/** Nothing where no conversation can work, such as in Belay's home. */
export function offerHere(trust: Trust): Promise<TrustOffer | undefined> {
  return trust.offer(process.cwd()).catch((error) => {
    if (error.failure?.code !== "BAD_FOLDER") throw error;
    return undefined;
  });
}

/** Says why a list lacks what the folder brings. */
export function noteWithheld(offer: TrustOffer | undefined, ...kinds: (keyof typeof NOUNS)[]): void {
  if (!offer) return;
  for (const problem of offer.problems) printNotice(problem);

  const nouns = kinds.filter((kind) => offer[kind].length > 0).map((kind) => NOUNS[kind]);
  if (offer.state === "trusted" || nouns.length === 0) return;

  const command = quoteWords(["belay", "trust", offer.folder]);
  const again = offer.state === "changed" ? " again" : "";
  printNotice(`The folder's own ${nouns.join(" and ")} load once you trust it${again}: ${command}`);
}
