/** The environment variables, by subject. A test fails if the code names one of Belay's own that is not here. */
export const VARIABLES: Record<string, Record<string, string>> = {
  "Read by Belay": {
    BELAY_HOME: "The folder for settings, keys and conversations. By default the platform's data folder",
    BELAY_BWRAP: "The path of bubblewrap. By default `/usr/bin/bwrap`, or else another on PATH",
    BELAY_CHROMIUM: "The path of Chromium or Chrome, for the agent's browser, the desktop window and the tests",
    BELAY_DESKTOP_NODE: "A program that starts Node for the native window, where the system's glibc is too old",
    BELAY_DEBUG: "`1` adds the stack trace to an unforeseen failure, and shows the desktop window's log and tools",
    AION_CLI_PATH: "The path of aionrs",
    "BRAVE_API_KEY TAVILY_API_KEY": "The key for web search, if none is stored",
    "HTTP_PROXY HTTPS_PROXY ALL_PROXY":
      "The proxy for Belay's requests. Lower case wins. HTTPS falls back to `ALL_PROXY`, then to `HTTP_PROXY`",
    NO_PROXY: "Names and addresses, but not ranges, that are reached directly. Loopback always is",
    NO_COLOR: "Turns colour off",
    TERM: "`dumb` makes `belay chat` read plain lines",
    "VISUAL EDITOR": "The editor that the terminal opens for a message, a plan or a memory",
  },
  "For exporting traces": {
    "OTEL_EXPORTER_OTLP_ENDPOINT OTEL_EXPORTER_OTLP_TRACES_ENDPOINT":
      "The collector's address, unless `traces.otlp` is set. The second form wins, and is the whole address",
    "OTEL_EXPORTER_OTLP_HEADERS OTEL_EXPORTER_OTLP_TRACES_HEADERS": "The headers for that address, as `name=value,…`",
    "OTEL_EXPORTER_OTLP_PROTOCOL OTEL_EXPORTER_OTLP_TRACES_PROTOCOL": "`grpc` is refused. Belay sends JSON over HTTP",
    "OTEL_SERVICE_NAME OTEL_RESOURCE_ATTRIBUTES": "The name and attributes of the service that the traces come from",
    OTEL_SDK_DISABLED: "`true` turns the export off",
    OTEL_TRACES_EXPORTER: "A value without `otlp`, such as `none`, turns the export off",
  },
  "Set by Belay": {
    "BELAY_MODEL_URL BELAY_MODEL_TOKEN BELAY_MODEL":
      "For the `env` and `args` of an [agent](#agents): the address, key and model with which it uses Belay's routes",
    BELAY_NODE: "For commands: the Node that Belay runs on",
    BELAY_CODEX_ADAPTER: "For the script that starts Codex: the path of its ACP adapter",
  },
  "For developing Belay": {
    BELAY_TEST_NO_REUSE: "`1` gives each command of a test a new process, as the gate does",
    BELAY_TEST_RUNS: "How many random cases the test of applying drafts tries. By default 8",
    "BELAY_TEST_NO_DESKTOP BELAY_TEST_NO_NATIVE": "Set by `npm test`, to the reason why windows cannot be tested here",
    BELAY_MODEL_THREADS: "How many threads the real model of `npm run test:model` gets",
  },
};
