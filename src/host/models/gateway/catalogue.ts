import { z } from "zod";
import type { FoundModel } from "../../../protocol/models.ts";
import type { Account } from "../accounts.ts";
import { fetchListing, Size } from "../discover.ts";
import type { Network } from "../network.ts";

const Text = z.string().trim().min(1).optional().catch(undefined);
const Flag = z.boolean().catch(false);

const Entry = z.object({
  id: z.string().min(1),
  name: Text,
  credits: Text,
  maxAllowedSize: Size,
  maxOutputTokens: Size,
  supportsImages: Flag,
  supportsReasoning: Flag,
  reasoning: z
    .object({ supportedEfforts: z.array(z.string()) })
    .optional()
    .catch(undefined),
});

const Reply = z.object({
  code: z.literal(0),
  // One odd entry must not cost the others.
  data: z.object({ models: z.array(Entry.optional().catch(undefined)) }),
});

export interface GatewayModel extends FoundModel {
  /** The levels of thinking that it takes, where the gateway says. */
  efforts?: string[];
}

/** The service's root, from the address as it may have been copied. */
export function gatewayRoot(address: string): string {
  return address.replace(/(\/v2(\/chat\/completions)?)?\/*$/, "");
}

export async function fetchCatalogue(
  network: Network,
  routeAddress: string,
  account: Account | undefined,
): Promise<GatewayModel[]> {
  const baseUrl = account?.endpoint ?? routeAddress;
  const peer = { name: "The gateway", baseUrl, account };
  const auth = { authorization: `Bearer ${account?.key}` };
  const { data } = await fetchListing(network, peer, `${gatewayRoot(baseUrl)}/v3/config`, auth, Reply);

  const models = new Map<string, GatewayModel>();
  for (const entry of data.models) {
    // An entry without both sizes is no chat model.
    if (!entry?.maxAllowedSize || !entry.maxOutputTokens) continue;
    models.set(entry.id, {
      id: entry.id,
      name: entry.name ?? entry.id,
      credits: entry.credits,
      contextWindow: entry.maxAllowedSize,
      maxTokens: entry.maxOutputTokens,
      input: entry.supportsImages ? ["text", "image"] : ["text"],
      reasoning: entry.supportsReasoning,
      efforts: entry.reasoning?.supportedEfforts,
    });
  }
  return [...models.values()];
}
