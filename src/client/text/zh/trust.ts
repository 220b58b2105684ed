export const trust = {
  state: {
    unasked: "此文件夹自带技能、扩展、MCP 服务器或设置。信任后才会加载。",
    changed: "此文件夹在你信任之后发生了变化，因此其自带内容未加载。",
    trusted: "你已信任此文件夹。",
    declined: "你选择了不信任此文件夹，因此其自带内容未加载。",
  },
  review: "查看",
  question: "信任此文件夹？",
  meaning:
    "信任后将加载下列内容。其扩展、MCP 服务器或规则发生变化时会再次询问。选择“不信任”后，它的 AGENTS.md 也不会交给智能体。",
  list: {
    changed: "信任之后的变化",
    servers: "MCP 服务器（可使用此文件夹，以及它们指明的路径和主机）",
    extensions: "扩展",
    skills: "技能",
    templates: "提示词模板",
    agentSettings: "其他智能体的设置（可以运行代码，并让它们不再询问）",
    rules: "拒绝规则",
    ignored: "已忽略（工作区只能收紧你的规则）",
    problems: "未加载",
  },
  accept: "信任",
  decline: "不信任",
  folders: "你已答复的文件夹",
  trusted: "已信任",
  declined: "已拒绝",
  forget: "移除",
};
