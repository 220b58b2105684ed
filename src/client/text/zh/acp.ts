export const acp = {
  plan: "计划",
  progress: "已完成 {{done}} / {{total}}",
  step: { pending: "待办", in_progress: "进行中", completed: "已完成" },
  mode: "{{agent}} 的模式",
  model: "{{agent}} 的模型",
  defaultModel: "它的默认模型",
};
