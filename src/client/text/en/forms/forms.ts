export const forms = {
  problem: {
    required: "Fill this in.",
    text: "Fill this in.",
    number: "Enter a number.",
    whole: "Enter a whole number.",
    atLeast: "Enter {{limit}} or more.",
    above: "Enter a number above {{limit}}.",
    atMost: "Enter {{limit}} or less.",
    tooLong: "Use at most {{limit}} characters.",
    tooMany: "Give at most {{limit}}.",
    invalid: "Belay cannot use this value.",
    tool: "No tool has this name. Try bash, read, write, edit, host or mcp__SERVER__TOOL.",
    host: "Enter a host, such as example.com, *.example.com or localhost:3000.",
    taken: "This name is taken. Pick another.",
    skill: "One of these skills is no longer there. Untick it.",
    changed: "This was changed elsewhere while you edited it. Discard your changes to see how it stands.",
    address: "Enter an address that starts with http:// or https://.",
    noPassword: "Leave the user name and password out of the address.",
    noPasswordOrQuery: "Leave out the password, and anything from a ? or # on.",
    topic: "Enter a server, or a topic on it with up to 56 letters, digits, - or _.",
    secret: "A key or token has no spaces and only plain characters. Copy it again.",
    oneLine: "Use one line of plain letters, digits and signs.",
    routeName: "Use up to 100 characters, with no slash.",
    channelName: "Use up to 40 letters, digits, - or _, with no spaces.",
    agentName: "Use letters, digits and dashes, with no spaces. builtin and aionrs are taken.",
  },
  discard: "Discard changes",
  unsaved: "Not saved yet",
  saved: "Saved",
  onePerLine: "One on each line.",
};

declare module "../../translate.ts" {
  interface Subjects {
    forms: typeof forms;
  }
}
