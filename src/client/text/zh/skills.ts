export const skills = {
  inFolder: "所在文件夹",
  skill: {
    title: "技能",
    none: "你还没有添加技能。",
    where: "你的技能放在 {{folder}} 中，每个技能一个文件夹，内含 SKILL.md。",
  },
  template: {
    title: "提示词模板",
    none: "还没有模板。",
    where: "你的模板放在 {{folder}} 中，每个模板一个 Markdown 文件。",
  },
  add: {
    label: "添加技能",
    hint: "本机上的文件夹或压缩包，或 git 地址，例如 GitHub 上某个技能文件夹的地址。",
    submit: "添加",
    upload: "选择压缩包…",
    replace: "替换",
    done: "已添加 {{names}}。",
  },
  remove: { label: "移除 {{name}}", text: "将从 Belay 的主目录中删除它的文件。如果它是链接，则只删除链接。" },
  source: { home: "个人", package: "扩展包", workspace: "项目", "built-in": "内置" },
  level: { error: "错误", warning: "警告" },
  broken: "未加载",
  shadowed: "未使用：{{winner}} 与它同名，且优先。",
};
