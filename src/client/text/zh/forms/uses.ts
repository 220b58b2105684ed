export const uses = {
  lead: "以下各项正在使用它，之后将无法再用：",
  by: {
    default: "默认模型 {{model}}",
    fallback: "备用模型 {{model}}",
    titles: "为对话命名的模型",
    assistant: "助手“{{name}}”",
    schedule: "定时任务“{{name}}”",
    channel: "通知渠道“{{name}}”",
  },
  turnOffTitle: "关闭 {{name}}？",
  turnOff: "关闭",
  dropTitle: "不再提供正在使用的模型？",
  drop: "仍然保存",
  broken: {
    assistant: "无法运行：它的助手 {{name}} 已被删除或关闭。",
  },
  missing: "{{name}}（不可用）",
  noSkills: "还没有技能。",
};
