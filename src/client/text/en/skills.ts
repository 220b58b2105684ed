export const skills = {
  inFolder: "As offered in",
  skill: {
    title: "Skills",
    none: "There are no skills yet.",
    where: "Yours go in {{folder}}, each in a folder with a SKILL.md.",
  },
  template: {
    title: "Prompt templates",
    none: "There are no templates yet.",
    where: "Yours go in {{folder}}, each as a Markdown file.",
  },
  source: { home: "Yours", package: "Package", workspace: "Workspace" },
  level: { error: "Error", warning: "Warning" },
  broken: "Not loaded",
  shadowed: "Not used: {{winner}} has the same name, and wins.",
};

declare module "../translate.ts" {
  interface Subjects {
    skills: typeof skills;
  }
}
