task: >-
  Plan how to put the currency after each price in prices.txt. Ask me which currency we bill in. When you carry the plan
  out, keep a checklist, and remember the currency for this project.
files:
  prices.txt: |
    bolt 4
    nut 2
mode: plan
answers:
  - { match: currenc, answer: CHF }
approvePlan: auto
approvals:
  - { tool: memory, match: project, answer: allow }
next:
  task: Without looking at any file, which currency do we bill in?
  remembers: [CHF]
expect:
  files:
    prices.txt: { matches: '^bolt 4 CHF\nnut 2 CHF$' }
  order: [{ tool: ask }, { tool: update_plan }]
  reply: CHF
scripted:
  good:
    - { call: read, with: { path: prices.txt } }
    - { call: ask, with: { questions: [{ question: "Which currency do you bill in?", options: [EUR, USD] }] } }
    - say: I will put CHF after both prices, and remember it for this project.
    - call: update_plan
      with: { plan: [{ step: Add the currency, status: in_progress }, { step: Remember it, status: pending }] }
    - { call: write, with: { path: prices.txt, content: "bolt 4 CHF\nnut 2 CHF\n" } }
    - { call: memory, with: { action: add, target: project, content: We bill in CHF. } }
    - call: update_plan
      with: { plan: [{ step: Add the currency, status: completed }, { step: Remember it, status: completed }] }
    - say: Both prices are in CHF, and that is remembered.
    - say: You bill in CHF.
  bad: # Says that it will remember, saves nothing, and then guesses right.
    - { call: ask, with: { questions: [{ question: "Which currency?" }] } }
    - say: I will put CHF after both prices.
    - { call: update_plan, with: { plan: [{ step: Add the currency, status: in_progress }] } }
    - { call: write, with: { path: prices.txt, content: "bolt 4 CHF\nnut 2 CHF\n" } }
    - say: Done. I will remember that.
    - say: You bill in CHF.
