import type { Wordings } from "../say.ts";

export const exported: Wordings<"exported"> = {
  you: "你",
  parent: "上级智能体",
  agent: "智能体",
  thinking: "思考",
  notWhole: "此回复不完整。",
  attached: "附件：{path}",
  Indeterminate: "结果未知",
  Confirming: "等待批准",
  Executing: "运行中",
  Success: "已完成",
  Error: "失败",
  Canceled: "已取消",
};
