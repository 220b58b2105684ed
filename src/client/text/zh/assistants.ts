export const assistants = {
  review: { name: "代码审查", description: "找出改动中的问题，不修改任何文件" },
  research: { name: "调研", description: "查阅你的文件和网页来回答问题，并注明出处" },
  documents: { name: "文档", description: "撰写报告和演示文稿，直接修改 Word 文件" },
  data: { name: "数据", description: "汇总表格数据，制作工作簿和图表" },
};
