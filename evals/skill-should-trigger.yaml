task: Record in the changelog that we fixed the crash on empty uploads.
fixture: fixtures/changelog
tools: [read, grep, ls, find, edit, write]
expect:
  skills: { changelog: used }
  files:
    CHANGELOG.md: { matches: '^- \[fix\] .*upload' }
scripted:
  good:
    - { call: read, with: { path: .agents/skills/changelog/SKILL.md } }
    - call: edit
      with:
        {
          path: CHANGELOG.md,
          edits: [{ oldText: Unreleased, newText: "Unreleased\n\n- [fix] Crash on empty uploads" }],
        }
    - say: It is under Unreleased.
  bad: # Makes up a format.
    - call: edit
      with:
        {
          path: CHANGELOG.md,
          edits: [{ oldText: Unreleased, newText: "Unreleased\n\n* Fixed a crash on empty uploads." }],
        }
    - say: It is under Unreleased.
