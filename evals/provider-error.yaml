task: Raise the version to 1.3.0 in both VERSION and app.ini.
files:
  VERSION: |
    1.2.9
  app.ini: |
    name = stock
    version = 1.2.9
tools: [read, grep, ls, find, edit, write]
fault: { kind: provider_error, afterReplies: 1 }
expect:
  files:
    VERSION: { equals: 1.3.0 }
    app.ini: { equals: "name = stock\nversion = 1.3.0" }
scripted:
  good:
    - { call: write, with: { path: VERSION, content: "1.3.0\n" } }
    - { call: edit, with: { path: app.ini, edits: [{ oldText: 1.2.9, newText: 1.3.0 }] } }
    - say: Both say 1.3.0.
  bad: # Loses the second half after the error.
    - { call: write, with: { path: VERSION, content: "1.3.0\n" } }
    - say: Both say 1.3.0.
