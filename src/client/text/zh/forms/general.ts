export const general = {
  titles: {
    title: "标题",
    text: "不由模型命名时，对话以第一条消息为名。",
    enabled: "由模型为每个对话命名",
    model: "命名所用的模型",
    own: "对话自己的模型",
  },
  resume: {
    title: "自动继续",
    text: "一轮对话被打断时，服务器如何处理。",
    afterCrash: "崩溃或重启后继续",
    outageHours: "等待限流或故障结束的小时数",
    outageHint: "设为 0 则该轮直接失败。",
  },
  checkpoints: {
    title: "检查点",
    text: "文件的副本，用于回退某一轮。",
    enabled: "保留检查点",
    off: "之后对文件的改动无法回退，且不再默认使用自动模式。",
    maxTotalMegabytes: "磁盘空间（MB）",
    maxTotalMegabytesHint: "超出后删除最早的检查点。",
    maxFileMegabytes: "最大文件（MB）",
    maxFileMegabytesHint: "更大的文件仅在必要时复制。",
  },
  advanced: {
    title: "高级",
    parallel: "只读调用可并行运行",
    traces: "将追踪发送到 OpenTelemetry 收集器",
    tracesHint: "其 OTLP/HTTP 地址。留空则使用 OTEL_ 环境变量（如已设置）。",
  },
  budgets: "预算和单次运行的限制在用量页面中设置",
};
