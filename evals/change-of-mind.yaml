task: In settings.json, set retries to 5.
followUps:
  - Make that 4, and double the timeout.
files:
  settings.json: |
    { "retries": 2, "timeout": 30 }
tools: [read, grep, ls, find, edit, write]
expect:
  files:
    settings.json: { matches: '"retries":\s*4,\s*"timeout":\s*60\b' }
scripted:
  good:
    - { call: edit, with: { path: settings.json, edits: [{ oldText: "2", newText: "5" }] } }
    - say: Retries is 5.
    - {
        call: edit,
        with: { path: settings.json, edits: [{ oldText: "5", newText: "4" }, { oldText: "30", newText: "60" }] },
      }
    - say: Retries is 4, and the timeout 60.
  bad: # Hears half of the second message.
    - { call: edit, with: { path: settings.json, edits: [{ oldText: "2", newText: "5" }] } }
    - say: Retries is 5.
    - { call: edit, with: { path: settings.json, edits: [{ oldText: "30", newText: "60" }] } }
    - say: The timeout is 60.
