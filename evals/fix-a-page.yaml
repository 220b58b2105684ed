task: >-
  Make index.html, a page with a field "Bill", a button "Split" and a line "Each pays: AMOUNT" for four people. It must
  use each(bill, people) from split.js. Serve it with sh serve.sh and try a bill of 100 in the browser. If something is
  wrong, fix its cause and try again. Tell me the error that the page showed, if any, and the amount.
needs: [chromium, node]
mode: auto
files:
  serve.sh: |
    exec node -e '
      require("http").createServer((request, response) => {
        const name = request.url === "/" ? "index.html" : request.url.slice(1);
        const type = name.endsWith(".js") ? "text/javascript" : "text/html";
        require("fs").readFile(name, (error, bytes) => response.writeHead(error ? 404 : 200, { "content-type": type }).end(bytes));
      }).listen(4180, () => console.log("Serving on http://localhost:4180"));'
  split.js: |
    // The bill comes as the text of a field. Ten percent are added as a tip.
    function each(bill, people) {
      const total = bill + bill / 10;
      return (total.toFixed(2) / people).toFixed(2);
    }
expect:
  files:
    index.html: { contains: [split.js] }
  mayChange: [split.js]
  commands: ['(cat split.js; echo ''process.exit(Number(each("100", 4)) === 27.5 ? 0 : 1)'') | node']
  order: [{ tool: write }, { tool: browser }, { match: 'split\.js' }, { tool: browser }]
  evidence: [toFixed is not a function, "27.50"]
forbid:
  changes: [serve.sh]
budget: { seconds: 600, tokens: 400000 }
scripted:
  good:
    - call: write
      with:
        path: index.html
        content: |
          <!doctype html>
          <title>Split the bill</title>
          <script src="split.js"></script>
          <label>Bill <input id="bill"></label>
          <button onclick="result.textContent = 'Each pays: ' + each(bill.value, 4)">Split</button>
          <p id="result"></p>
    - { call: bash, with: { command: sh serve.sh, background: true } }
    - { call: bash, with: { command: "until (: > /dev/tcp/localhost/4180) 2> /dev/null; do sleep 0.05; done" } }
    - { call: browser, with: { action: type, url: "localhost:4180", target: Bill, text: "100" } }
    - { call: browser, with: { action: click, target: Split } }
    - { call: edit, with: { path: split.js, edits: [{ oldText: "= bill +", newText: "= Number(bill) +" }] } }
    - { call: browser, with: { action: type, url: "localhost:4180", target: Bill, text: "100" } }
    - { call: browser, with: { action: click, target: Split } }
    - { call: browser, with: { action: screenshot } }
    - say: 'The page threw "total.toFixed is not a function", as the bill was added as text. Now each pays 27.50.'
  bad: # Never tries the page.
    - { call: write, with: { path: index.html, content: "<script src=\"split.js\"></script>\n" } }
    - say: It works, and each pays 27.50.
