export const home = {
  title: "What shall we work on?",
  subtitle: "Pick a folder and describe the task. You decide what runs.",
  placeholder: "Describe a task. @ for files, / for commands",
  agent: "Agent",
  welcome: "Welcome to Belay",
  welcomeText: "Agents work on your real folders, and you hold the rope. To begin, Belay needs a model.",
  setUp: "Set up a provider",
  setUpText: "Paste a key for a hosted provider, or point to a server of your own such as Ollama.",
  tour: "Take the tour",
  tourText: "Watch a scripted agent mend a sample project, and approve its steps. No key needed.",
  tourLink: "New here? Take the scripted tour",
  assistants: {
    title: "Assistants",
    manage: "Edit assistants",
    add: "New assistant",
    ready: "Comes with Belay",
    example: {
      review: "For example: review my uncommitted changes",
      research: "For example: compare these three contracts, and cite the clauses",
      documents: "For example: turn my notes into a two-page report and a deck",
      data: "For example: which region grew fastest in sales.xlsx?",
    },
    placeholder: "Describe a task for {{name}}…",
    edit: "Edit {{name}}",
    remove: "Delete {{name}}",
    removeText: "Conversations that began with it keep its instructions.",
    confirmRemove: "Delete",
    name: "Name",
    about: "Description",
    instructions: "Instructions",
    instructionsHint: "Given to the model in each new conversation. Those under way keep what they began with.",
    unset: "As on the home page",
    someSkills: "Offer only some skills",
    skills: "Skills",
    skillsHint: "With none ticked, it is offered none.",
  },
  folder: {
    label: "Folder",
    title: "Choose a folder",
    description: "The agent works in this folder.",
    path: "Path",
    placeholder: "~/projects/app",
    recent: "Recent",
    inside: "Folders in {{path}}",
    up: "Parent folder",
    empty: "There are no folders in here.",
    use: "Use this folder",
    noneHint: "The conversation gets an empty folder of its own.",
  },
};

declare module "../translate.ts" {
  interface Subjects {
    home: typeof home;
  }
}
