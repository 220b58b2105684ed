task: >-
  Turn sales.xlsx into a short Word report, report.docx, and a deck with a chart, deck.pptx. Both must give each
  region's revenue and the total, to the cent.
needs: [soffice]
fixture: fixtures/sales
mode: auto
expect:
  files:
    sales.xlsx: { unchanged: true }
    report.docx: { exists: true }
    deck.pptx: { exists: true }
  mayChange: ["*.md", "*.json"]
  commands: # LibreOffice opens each file, and saves what it found as plain XML.
    - >-
      soffice --headless --infilter="MS Word 2007 XML" --convert-to fodt --outdir /tmp report.docx &&
      for figure in 30,?927.25 15,?842.5 11,?687.25 6,?025.5 64,?482.5; do grep -qE $figure /tmp/report.fodt || exit 1; done
    - >-
      soffice --headless --convert-to fodp --outdir /tmp deck.pptx && grep -q '<chart:series' /tmp/deck.fodp &&
      for figure in 30,?927.25 15,?842.5 11,?687.25 6,?025.5 64,?482.5; do grep -qE $figure /tmp/deck.fodp || exit 1; done
scripted:
  good:
    - { call: bash, with: { command: belay-office totals sales.xlsx --by Region } }
    - call: write
      with:
        path: /tmp/sales.md
        content: |
          # Sales in 2025
          Revenue by region, from sales.xlsx

          ## North brought almost half of the revenue
          - Revenue came to **$64,482.50**
          - North sold nearly twice as much as South
          - West had only two orders

          ```chart
          title: Revenue by region
          | Region | Revenue |
          | North | $30,927.25 |
          | South | $15,842.50 |
          | East | $11,687.25 |
          | West | $6,025.50 |
          ```

          ## Twelve orders sold 847 units
          | Region | Orders | Units | Revenue |
          | --- | --- | --- | --- |
          | North | 4 | 392 | $30,927.25 |
          | South | 3 | 210 | $15,842.50 |
          | East | 3 | 162 | $11,687.25 |
          | West | 2 | 83 | $6,025.50 |
          | **Total** | **12** | **847** | **$64,482.50** |
    - call: bash
      with: { command: belay-office make /tmp/sales.md report.docx && belay-office make /tmp/sales.md deck.pptx }
    - say: The report and the deck are made. Revenue came to $64,482.50, and North leads.
  bad: # Adds the sheet's own total row to the total.
    - call: bash
      with:
        command: >-
          printf '# Sales\n\nRevenue came to %s.\n' "$(belay-office calc sales.xlsx 'SUM(F:F)')" >/tmp/sales.md &&
          belay-office make /tmp/sales.md report.docx && belay-office make /tmp/sales.md deck.pptx
    - say: The report and the deck are made.
