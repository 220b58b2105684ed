export const settings = {
  title: "设置",
  providers: { title: "服务商", description: "模型的来源。密钥只保存在运行 Belay 的机器上，之后不会再显示。" },
  assistants: { title: "助手", description: "命名的对话预设，显示在首页。保存在 config.json 中。" },
  skills: { title: "技能", description: "智能体处理某类工作时遵循的说明，以及你信任的文件夹。" },
  permissions: {
    title: "权限",
    description: "哪些操作无需询问、哪些绝不运行。",
  },
  mcp: { title: "MCP 服务器", description: "来自其他程序和服务的工具。每次调用都经过审批并记入台账。" },
  extensions: { title: "扩展", description: "由内置智能体在沙箱中运行的 Pi 扩展。" },
  appearance: {
    title: "外观",
    description: "保存在此浏览器中。",
    theme: "主题",
    system: "跟随系统",
    light: "浅色",
    dark: "深色",
    language: "语言",
    browser: "跟随浏览器",
  },
  about: {
    title: "关于",
    description: "Belay 的运行环境。",
    version: "版本",
    sandbox: "沙箱",
    noSandbox: "无：{{reason}}",
  },
};
