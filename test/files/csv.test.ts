import { expect, test } from "vitest";
import { parseTable } from "../../src/client/views/previews/csv.ts";

test.each([
  ["commas and quotes", 'name,price\n"Tea, ""green""","1,5"\n'],
  ["semicolons and decimal commas", 'name;price\n"Tea, ""green""";1,5\n'],
  ["tabs and blank lines", '\nname\tprice\n\n"Tea, ""green"""\t1,5\n\n'],
  ["Excel's separator line", 'sep=;\nname;price\n"Tea, ""green""";1,5'],
])("a table with %s gives the same cells", (_, text) => {
  expect(parseTable(text)).toEqual({
    rows: [
      ["name", "price"],
      ['Tea, "green"', "1,5"],
    ],
  });
});

test("a row that was cut off is dropped, and an unclosed quote in a whole file is pointed out", () => {
  expect(parseTable('a,b\n1,"x\ny"\n2,"z', { cut: true })).toEqual({
    rows: [
      ["a", "b"],
      ["1", "x\ny"],
    ],
  });
  expect(parseTable('a,b\n1,"x\n2,y').doubtfulRow).toBe(2);
});

test.each([
  ["1,5;2,5\n3,5;4,5", ["1,5", "2,5"]],
  ["a,b;c\nd,e;f", ["a", "b;c"]],
  ["1,2,3;4\n5,6,7;8", ["1", "2", "3;4"]],
])("%j starts with the cells %j", (text, cells) => {
  expect(parseTable(text).rows[0]).toEqual(cells);
});
