export const moreSettings = {
  rename: "重命名",
  renameHint: "登录保持不变，针对其工具的规则和授权会随之更新。技能和子智能体文件中写到的工具名不会更改。",
  extensionTimeout: "时限（秒）",
  extensionTimeoutHint: "留空时，加载和每个钩子为 30 秒，每个工具和命令为 600 秒。",
  compat: {
    title: "服务器与标准 API 的差异",
    label: "compat 设置",
    hint: "每行一项，名称见配置参考中的 routes.NAME.compat。",
  },
  channel: {
    more: "发送什么、何时发送",
    needsYou: "审批、提问和问题",
    unfinished: "未完成的轮次",
    finished: "已完成的轮次和草稿",
    delay: "先留给你在 Belay 中查看的秒数",
    assistant: "助手",
    noAssistant: "无",
  },
};
