export const webSearch = {
  cardTitle: "Search the web for this?",
  sources: "Sources",
  off: "Web search is off, so the agent is not offered it.",
  on: "The agent searches with {{name}}.",
  needsKey: "{{name}} needs a key. Until it has one, the agent is not offered web search.",
  service: "Service",
  address: "Address of your server",
  addressHint: "Its settings.yml must list json under search.formats.",
  key: "API key",
  keyStored: "A key is stored. Leave this empty to keep it.",
  keyFrom: "The key comes from the variable {{name}}.",
  remove: "Switch off",
  try: "Try a search",
  search: "Search",
  nothing: "Nothing was found.",
};

declare module "../translate.ts" {
  interface Subjects {
    webSearch: typeof webSearch;
  }
}
