export const skills = {
  inFolder: "所在文件夹",
  skill: {
    title: "技能",
    none: "还没有技能。",
    where: "你的技能放在 {{folder}} 中，每个技能一个文件夹，内含 SKILL.md。",
  },
  template: {
    title: "提示词模板",
    none: "还没有模板。",
    where: "你的模板放在 {{folder}} 中，每个模板一个 Markdown 文件。",
  },
  source: { home: "个人", package: "扩展包", workspace: "工作区" },
  level: { error: "错误", warning: "警告" },
  broken: "未加载",
  shadowed: "未使用：{{winner}} 与它同名，且优先。",
};
