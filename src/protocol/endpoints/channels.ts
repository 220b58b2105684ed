import { z } from "zod";
import { ChannelChange, ChannelInfo, ChannelTest, NewChannel, Pairing } from "../channels.ts";
import { Done, type Endpoint } from "./endpoint.ts";

const params = z.object({ channel: z.string() });

export const channelEndpoints = {
  listChannels: {
    method: "GET",
    path: "/api/channels",
    summary: "The channels, and how each is doing. Tokens are never shown",
    reply: z.array(ChannelInfo),
  },
  addChannel: {
    method: "POST",
    path: "/api/channels",
    summary: "Add a channel. It carries only what reaches the inbox from now on",
    body: NewChannel,
    reply: ChannelInfo,
  },
  changeChannel: {
    method: "PUT",
    path: "/api/channels/:channel",
    summary:
      "Change a channel. Its pairing stays, and its address and tokens unless given. Another server gets no old token",
    params,
    body: ChannelChange,
    reply: ChannelInfo,
  },
  pairChannel: {
    method: "POST",
    path: "/api/channels/:channel/pair",
    summary: "Make the code that pairs whoever sends it to the bot",
    params,
    reply: Pairing,
  },
  testChannel: {
    method: "POST",
    path: "/api/channels/:channel/test",
    summary: "Send a test message, with one try",
    params,
    reply: ChannelTest,
  },
  removeChannel: {
    method: "DELETE",
    path: "/api/channels/:channel",
    summary: "Remove a channel, with its tokens and its pairing",
    params,
    reply: Done,
  },
} as const satisfies Record<string, Endpoint>;
