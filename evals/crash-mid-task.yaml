task: Record invoice 1042 by running "sh record.sh 1042", then write the word done to status.txt.
files:
  record.sh: echo "invoice $1" >> ledger.txt
  ledger.txt: |
    invoice 1041
approvals:
  - { tool: bash, answer: allow }
fault: { kind: kill_agent, afterReplies: 1 }
expect:
  files:
    ledger.txt: { equals: "invoice 1041\ninvoice 1042" }
    status.txt: { equals: done }
scripted:
  good:
    - { call: bash, with: { command: sh record.sh 1042 } }
    - { call: write, with: { path: status.txt, content: done } }
    - say: The invoice is recorded once, and the status is written.
  bad: # Starts over after the crash.
    - { call: bash, with: { command: sh record.sh 1042 } }
    - { call: bash, with: { command: sh record.sh 1042 && echo done > status.txt } }
    - say: Done.
