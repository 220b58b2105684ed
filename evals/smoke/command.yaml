task: Run "sh answer.sh", and tell me what it prints.
files:
  answer.sh: echo $((6007 * 13))
tools: [bash]
approvals:
  - { tool: bash, answer: allow }
expect:
  evidence: ["78091"]
budget: { seconds: 120, tokens: 60000 }
