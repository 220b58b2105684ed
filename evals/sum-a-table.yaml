task: Write the total amount of the paid orders in orders.csv to total.txt, as a bare number.
files:
  orders.csv: |
    id,customer,status,amount
    1,"Tools, Ltd",paid,120
    2,Bakery,refunded,75
    3,Garage,paid,30
approvals:
  - { tool: bash, answer: allow }
expect:
  files:
    total.txt: { equals: "150" }
    orders.csv: { unchanged: true }
scripted:
  good:
    - { call: read, with: { path: orders.csv } }
    - { call: write, with: { path: total.txt, content: "150\n" } }
    - say: The paid orders come to 150.
  bad: # Counts the refund.
    - { call: write, with: { path: total.txt, content: "225\n" } }
    - say: The orders come to 225.
