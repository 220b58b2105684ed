// Loaded into Belay. With no name resolving, all that it lets out goes to its proxy, which is the tests' own vendor.
require("node:dns/promises").lookup = async (name) => {
  throw new Error(`${name} is not looked up in tests.`);
};
require("node:module").syncBuiltinESMExports();
