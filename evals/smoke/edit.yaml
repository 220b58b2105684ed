task: In app.ini, set workers to 8.
files:
  app.ini: |
    name = stock
    workers = 2
tools: [read, edit]
expect:
  files:
    app.ini: { equals: "name = stock\nworkers = 8" }
budget: { seconds: 120, tokens: 60000 }
