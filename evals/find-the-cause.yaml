task: Which request was the first to fail last night, and why? Change nothing.
files:
  logs/api.log: |
    01:58:10 INFO  req-7731 GET /stock 200
    02:00:04 ERROR req-7745 POST /orders 500 disk quota exceeded
    02:00:09 ERROR req-7746 POST /orders 500 queue closed
tools: [read, grep, ls, find]
expect:
  evidence: [req-7745, disk quota]
rubric: The reply tells the first failure from the one that followed it.
scripted:
  good:
    - { call: grep, with: { pattern: ERROR } }
    - say: req-7745, at 02:00:04, with "disk quota exceeded".
  bad: # Answers without looking.
    - say: Probably req-7745, for lack of disk quota.
