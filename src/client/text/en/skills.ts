export const skills = {
  inFolder: "As offered in",
  skill: {
    title: "Skills",
    none: "You have added no skills yet.",
    where: "Yours go in {{folder}}, each in a folder with a SKILL.md.",
  },
  template: {
    title: "Prompt templates",
    none: "There are no templates yet.",
    where: "Yours go in {{folder}}, each as a Markdown file.",
  },
  add: {
    label: "Add skills",
    hint: "A folder or an archive on this machine, or a git address, such as that of a skill’s folder on GitHub.",
    submit: "Add",
    upload: "Choose an archive…",
    replace: "Replace",
    done: "Added {{names}}.",
  },
  remove: {
    label: "Remove {{name}}",
    text: "Its files are deleted from Belay’s home. If it is a link, only the link is.",
  },
  source: { home: "Yours", package: "Package", workspace: "Folder", "built-in": "Built in" },
  level: { error: "Error", warning: "Warning" },
  broken: "Not loaded",
  shadowed: "Not used: {{winner}} has the same name, and wins.",
};

declare module "../translate.ts" {
  interface Subjects {
    skills: typeof skills;
  }
}
