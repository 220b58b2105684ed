export const effects = {
  label: "结果未知",
  title: "这一步生效了吗？",
  text: "它被中途打断，Belay 无法判断。请先核实再回答，回答不会让它重新运行。回答之前，每项更改都会先询问你。",
  more: "之后还有 {{count}} 项",
  done: "已生效",
  notDone: "未生效",
  partly: "部分生效",
  happenedPartly: "部分生效",
  note: "给智能体的备注（可选）",
  output: "中断前的最后输出",
  byPerson: "结果以你的确认为准",
  alert: { title: "受保护的文件发生了变化", restore: "还原", restored: "受保护的文件已还原" },
  undone: {
    title: "对受保护文件的更改已被撤销",
    restore: "是我改的，恢复它",
    restored: "你的更改已恢复",
  },
};
