export const extensions = {
  reload: "重新加载",
  none: "还没有扩展。",
  where: "把你自己的扩展放在 {{folder}}。受信任文件夹的扩展位于其 .pi/extensions 或 .belay/extensions。",
  failed: "未能加载：{{error}}",
  offers: {
    tools: "工具：{{names}}",
    commands: "命令：{{names}}",
    flags: "选项：{{names}}",
    hooks: "钩子：{{names}}",
    routes: "路由：{{names}}",
  },
  conflict: {
    tool: "{{loser}} 的工具 {{name}} 未被使用：以 {{winner}} 的为准。",
    command: "{{loser}} 的命令 /{{name}} 未被使用：以 {{winner}} 的为准。",
    flag: "{{loser}} 的选项 {{name}} 未被使用：以 {{winner}} 的为准。",
    route: "{{loser}} 的路由 {{name}} 未被使用：以 {{winner}} 的为准。",
  },
  access: {
    none: "访问权限：未授予",
    some: "访问权限：已授予",
    caution:
      "它凭这些权限所做的事不经审批，不记入台账，也无法回退。同一对话的扩展共用一个进程，因此其他扩展也能访问这些文件和网络。",
    network: "可以访问公网主机，以及 host 规则指明的本地地址",
    critical: "关键扩展：若未能加载，则拒绝所有编辑、命令和 MCP 调用",
    read: "可以读取",
    write: "可以读取和写入",
    keys: "其路由可用的密钥",
    pathsHint: "每行一个路径。一个点表示对话的文件夹。",
    keysHint: "每行一个环境变量。它的值会发送到扩展声明的地址。",
    save: "保存",
  },
  dialog: { waiting: "等待你回答", asks: "扩展 {{name}} 询问", yes: "是", no: "否", submit: "回答", cancel: "取消" },
};
