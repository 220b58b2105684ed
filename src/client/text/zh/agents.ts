export const agents = {
  unavailable: "（不可用）",
  lookAgain: "重新查找",
  noRoute: "{{name}} 没有可用的模型。",
  noRouteHint: "请添加带密钥的服务商，或你自己的服务器。",
  ownTools: "{{name}} 运行自己的工具；它从不询问的调用，Belay 无法审批。",
  neverAsk: "它的 {{tools}} 从不询问。",
  confined: "它留在沙箱内，但始终可以访问网络。",
  unconfined: "这里没有可用的沙箱，因此它不受限制地运行。",
};
