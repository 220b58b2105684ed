export const effects = {
  label: "Unknown outcome",
  title: "Did this happen?",
  text: "It was cut short, and Belay cannot tell. Check, then say: no answer runs anything. Until then, every change asks first.",
  more: "{{count}} more after this",
  done: "It happened",
  notDone: "It did not",
  partly: "Partly",
  happenedPartly: "Partly done",
  note: "Note for the agent (optional)",
  output: "Its last output",
  byPerson: "The outcome is as you reported it",
  alert: {
    title: "Protected files changed",
    restore: "Restore",
    restored: "The protected files were restored",
  },
  undone: {
    title: "A change to protected files was undone",
    restore: "It was mine: put it back",
    restored: "Your change was put back",
  },
};

declare module "../translate.ts" {
  interface Subjects {
    effects: typeof effects;
  }
}
