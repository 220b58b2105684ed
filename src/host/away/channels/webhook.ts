import { createHmac } from "node:crypto";
import { ask, refusalOf, type Transport, type TransportParts } from "./transport.ts";

const TEXT_CHARS = 20_000;

/** Signed as the Standard Webhooks specification says, if it has a secret. */
export function openWebhook({ config, tokens: { token }, network }: TransportParts): Transport {
  const secret = token?.startsWith("whsec_") ? Buffer.from(token.slice("whsec_".length), "base64") : token;

  return {
    fits: (text) => text.length <= TEXT_CHARS,
    takesAnswers: async () => false,

    async send({ id, kind, itemId, conversationId = null, notice: { title, name, text } }, signal) {
      // Not `text` or `content`, in which chat services would obey a model's markup and mentions.
      const json = JSON.stringify({ id, kind, itemId, conversationId, title, name, message: text });
      const timestamp = String(Math.floor(Date.now() / 1000));
      const signature = secret && createHmac("sha256", secret).update(`${id}.${timestamp}.${json}`).digest("base64");
      const headers = {
        ...{ "webhook-id": id, "webhook-timestamp": timestamp },
        ...(signature && { "webhook-signature": `v1,${signature}` }),
      };

      const answer = await ask(network, config.url ?? "", { json, headers, signal });
      if (answer.status >= 300) throw refusalOf(answer);
      return undefined;
    },
  };
}
