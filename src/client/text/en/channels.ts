export const channels = {
  none: "There are no channels yet.",
  states: { ready: "Ready", unpaired: "Not paired", failing: "Failing" },
  pairedWith: "paired with {{name}}",
  waiting_one: "{{count}} message waits",
  waiting_other: "{{count}} messages wait",
  lastSent: "last sent {{time}}",
  subscribe: "Subscribe to this topic in the ntfy app, and keep its address to yourself.",
  pair: "Pair",
  pairAgain: "Pair again",
  sendCode: "Send this code to the bot in a direct message, before {{time}}.",
  test: "Send a test",
  sentWithAnswers: "Sent. Approvals can be answered there.",
  sentNoticesOnly: "Sent. This channel carries notices only.",
  edit: "Edit",
  unchanged: "Unchanged",
  tokenAgain: "With an address on another server, enter it again.",
  remove: "Remove",
  removeText: "Its tokens and its pairing are deleted. What it has not sent yet stays in the inbox.",
  addTitle: "Add a channel",
  add: "Add the channel",
  type: "Service",
  name: "Name",
  appToken: "App-level token",
  topic: "Server or topic",
  topicHint:
    "Give your server, or the public https://ntfy.sh, whose operators can read what is sent. Belay makes a topic there that nobody can guess. A topic that you name has buttons only if its server keeps strangers out.",
  address: "Address",
  folder: "Folder for its work (optional)",
  folderHint: "Without one, each conversation gets a folder of its own.",
  mode: "Mode",
  usualMode: "The default mode",
  types: {
    ntfy: {
      name: "ntfy",
      hint: "Push notices with buttons for approvals. It needs no account.",
      token: "Access token (optional)",
    },
    telegram: {
      name: "Telegram",
      hint: "Start, steer and stop work from a chat. Make a bot with @BotFather, and paste its token.",
      token: "Bot token",
    },
    slack: {
      name: "Slack",
      hint: "Start, steer and stop work from a direct message. It needs an app with Socket Mode, interactivity, the event message.im, and the scopes chat:write and im:history.",
      token: "Bot token",
    },
    webhook: {
      name: "Webhook",
      hint: "Each notice is posted as JSON to an address of yours.",
      token: "Signing secret (optional)",
    },
  },
};

declare module "../translate.ts" {
  interface Subjects {
    channels: typeof channels;
  }
}
