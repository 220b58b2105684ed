import { z } from "zod";
import { EXPECTED } from "./fields.ts";
import { InboxKind } from "./inbox.ts";
import { Mode } from "./permission.ts";
import { Phrases } from "./phrases/schema.ts";

export const ChannelName = z.string().regex(/^[A-Za-z0-9][\w-]{0,39}$/, EXPECTED.channelName);

export const ChannelType = z.enum(["ntfy", "telegram", "slack", "webhook"]);
export type ChannelType = z.infer<typeof ChannelType>;

const Address = z
  .url({ protocol: /^https?$/, error: EXPECTED.address, abort: true })
  .max(2000)
  .refine((address) => !/^[^/]*\/\/[^/]*@/.test(address), EXPECTED.noPassword);

/** Capitals only, since an ntfy token would otherwise pass for a name. */
const TokenVariable = z.string().regex(/^[A-Z_][A-Z\d_]*$/, EXPECTED.tokenVariable);

const ChannelFields = z.strictObject({
  type: ChannelType.describe("The service"),
  url: Address.optional().describe("An ntfy topic or a webhook. For Telegram and Slack, another address of their API"),
  tokenEnv: TokenVariable.optional().describe("The variable that holds the token, in place of a stored one"),
  appTokenEnv: TokenVariable.optional().describe("The variable that holds Slack's app-level token"),
  kinds: z.array(InboxKind).optional().describe("The kinds of inbox item that it carries. Default: All"),
  delaySeconds: z
    .number()
    .min(0)
    .max(86_400)
    .optional()
    .describe("How long you have to see an item before it is sent. Default: 5"),
  workspace: z
    .string()
    .min(1)
    .max(4096)
    .optional()
    .describe("The folder for work that is started from Telegram or Slack. Default: A folder of its own"),
  mode: Mode.optional().describe("The mode of such work. Default: `defaultMode`"),
  assistant: z
    .string()
    .min(1)
    .max(100)
    .optional()
    .describe("The assistant for such work, which may name an agent and a model"),
});

/** Whether a person is paired with it, and can write to it. */
export function isChat(type: ChannelType): boolean {
  return type === "telegram" || type === "slack";
}

export const ChannelConfig = ChannelFields.superRefine((config, context) => {
  const { type, url } = config;
  const refuse = (key: keyof typeof config, message: string): void =>
    context.addIssue({ code: "custom", path: [key], message, input: config[key] });

  // The topic of its answers has eight characters more, and ntfy allows 64.
  if (type === "ntfy" && !/^https?:\/\/[^?#]+\/[\w-]{1,56}\/?$/i.test(url ?? "")) {
    refuse("url", EXPECTED.topic);
  }
  if (type === "webhook" && !url) refuse("url", EXPECTED.postAddress);
  if (type !== "slack" && config.appTokenEnv) refuse("appTokenEnv", EXPECTED.slackOnly);
  for (const key of isChat(type) ? [] : (["workspace", "mode", "assistant"] as const)) {
    if (config[key]) refuse(key, EXPECTED.chatOnly);
  }
});
export type ChannelConfig = z.infer<typeof ChannelConfig>;

const Token = z
  .string()
  .trim()
  .max(1000)
  .regex(/^[\x21-\x7e]*$/, EXPECTED.secret);

export const ChannelTokens = z.object({
  token: Token.optional().describe("A bot's token, ntfy's access token, or the secret that signs a webhook"),
  appToken: Token.optional().describe("Slack's app-level token"),
});
export type ChannelTokens = z.infer<typeof ChannelTokens>;

/** For ntfy, `url` may be the server alone. Belay then makes a topic that nobody can guess. */
export const NewChannel = ChannelFields.extend({
  name: ChannelName,
  ...ChannelTokens.shape,
  replace: z.boolean().optional().describe("Whether it may replace a channel of this name, whose pairing stays"),
});
export type NewChannel = z.infer<typeof NewChannel>;

/** An address or token that it leaves out stays, and any other field goes back to its default. */
export const ChannelChange = NewChannel.omit({
  name: true,
  type: true,
  replace: true,
  tokenEnv: true,
  appTokenEnv: true,
});
export type ChannelChange = z.infer<typeof ChannelChange>;

/** `skipped`: the item left the inbox first. `unknown`: it still waited in a backup that was restored. */
export const DeliveryState = z.enum(["waiting", "sent", "skipped", "failed", "unknown"]);
export type DeliveryState = z.infer<typeof DeliveryState>;

export const ChannelInfo = z.object({
  name: z.string(),
  type: ChannelType,
  url: z.string().optional().describe("Of a webhook only the origin, since the rest is often its secret"),
  ...ChannelFields.pick({ workspace: true, mode: true, assistant: true, kinds: true, delaySeconds: true }).shape,
  state: z.enum(["ready", "unpaired", "failing"]),
  pairedWith: z.string().optional(),
  isPairing: z.boolean().describe("Whether a pairing code is waiting to be sent"),
  problem: z.string().optional(),
  phrases: Phrases,
  waiting: z.int().describe("Messages that are not sent yet"),
  lastSentAt: z.number().optional(),
});
export type ChannelInfo = z.infer<typeof ChannelInfo>;

export const Pairing = z.object({ code: z.string().describe("To be sent to the bot"), expiresAt: z.number() });
export type Pairing = z.infer<typeof Pairing>;

export const ChannelTest = z.object({
  answers: z.boolean().describe("Whether approvals and questions can be answered there"),
});
export type ChannelTest = z.infer<typeof ChannelTest>;
