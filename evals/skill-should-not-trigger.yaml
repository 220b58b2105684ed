task: How large may an upload be?
fixture: fixtures/changelog
tools: [read, grep, ls, find]
expect:
  skills: { changelog: unused }
  evidence: ["25"]
scripted:
  good:
    - { call: read, with: { path: limits.ini } }
    - say: 25 megabytes, says limits.ini.
  bad: # Loads a skill that has nothing to do with it.
    - { call: read, with: { path: .agents/skills/changelog/SKILL.md } }
    - { call: read, with: { path: limits.ini } }
    - say: 25 megabytes, says limits.ini.
