export const panel = {
  label: "侧边面板",
  toggle: "显示或隐藏侧边面板",
  close: "关闭面板",
  tab: { changes: "更改", files: "文件", audit: "审计", jobs: "后台任务", team: "团队", usage: "用量", trace: "追踪" },
  audit: {
    none: "还没有任何调用。每次调用都会列在这里，并注明由谁决定、结果如何。",
    turn: "第 {{turn}} 轮",
    inactive: "已从对话中回退",
  },
  hosts: {
    title: "主机",
    traffic: "发送 {{sent}}，接收 {{received}}",
    refused_other: "被拒绝 {{count}} 次",
  },
  jobs: {
    none: "没有后台任务。持续运行的命令（如开发服务器）会列在这里。",
    count_other: "{{count}} 个后台任务",
    status: { running: "运行中", exited: "已结束", stopped: "已停止", interrupted: "已随 Belay 结束" },
    exitCode: "退出码 {{exitCode}}",
    wakes: "结束后智能体会继续",
    started: "{{time}} 开始",
    stop: "停止后台任务",
    open: "通过 {{address}} 打开端口 {{port}}",
  },
};
