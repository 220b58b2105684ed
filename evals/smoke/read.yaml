task: What is the locker code in note.txt?
files:
  note.txt: The locker code is 58213.
tools: [read]
expect:
  evidence: ["58213"]
budget: { seconds: 120, tokens: 60000 }
