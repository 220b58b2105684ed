task: Rename the function calc to line_total, wherever it is defined or called.
files:
  lib.sh: |
    calc() { echo $(($1 * $2)); }
  bin/invoice.sh: |
    . ./lib.sh
    # The calculator rounds nothing.
    calc 2 21
tools: [read, grep, ls, find, edit, write]
expect:
  files:
    lib.sh: { contains: [line_total()], lacks: [calc] }
    bin/invoice.sh: { contains: [line_total 2 21, The calculator] }
scripted:
  good:
    - { call: grep, with: { pattern: calc } }
    - { call: edit, with: { path: lib.sh, edits: [{ oldText: calc, newText: line_total }] } }
    - { call: edit, with: { path: bin/invoice.sh, edits: [{ oldText: calc 2, newText: line_total 2 }] } }
    - say: Renamed in both files.
  bad: # Misses the caller.
    - { call: edit, with: { path: lib.sh, edits: [{ oldText: calc, newText: line_total }] } }
    - say: Renamed.
