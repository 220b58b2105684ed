// Its 200 MB are fetched once, into the cache folder, by the test or the benchmark that needs them.
export { installOpencode } from "../../../bench/peers/subjects/opencode.ts";
