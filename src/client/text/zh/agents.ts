export const agents = {
  unavailable: "（不可用）",
  lookAgain: "重新查找",
  noRoute: "{{name}} 没有可用的模型。",
  noRouteHint: "请添加带密钥的服务商，或你自己的服务器。",
  ownSignIn: "它自己的登录",
  ownTools: "{{name}} 运行自己的工具；它从不询问的调用，Belay 无法审批。",
  neverAsk: "它的 {{tools}} 从不询问。",
  confined: "它留在沙箱内，只能访问它的模型、它的厂商和你允许的主机。",
  sharesSignIn: "它的命令可能与它共用沙箱，那样就能读到它的登录信息。",
  mode: {
    auto: "{{name}} 仍会询问，由 Belay 代你答复，有破坏性的命令除外。",
    plan: "{{name}} 运行时文件夹为只读，它的编辑会被拒绝。切换模式后，它的沙箱从下一轮起才改变。",
  },
  unconfined: "这里没有可用的沙箱，因此它不受限制地运行。",
};
