/** The page and the terminal take these before any message is sent. */
export const OWN_COMMANDS: ReadonlySet<string> = new Set(
  "attach compact continue exit export fork help mode model network new rename rewind thinking".split(" "),
);
