import { AsyncLocalStorage } from "node:async_hooks";
import type { Remark } from "../../protocol/pipe/extensions.ts";
import type { HostPipe } from "../relay.ts";

interface Named {
  key: string;
  name: string;
}

/** The way from extensions' code to the host. It knows whose code is running. */
export class Link {
  readonly #host: () => HostPipe;
  readonly #running = new AsyncLocalStorage<Named>();
  #nextId = 1;

  constructor(host: () => HostPipe) {
    this.#host = host;
  }

  get host(): HostPipe {
    return this.#host();
  }

  get culprit(): string {
    return this.#running.getStore()?.name ?? "unknown";
  }

  /** Runs an extension's code against the host's clock. */
  async timed<Result>(extension: Named, what: string, work: () => Result | Promise<Result>): Promise<Result> {
    const id = this.#nextId++;
    await this.host.request("enter", { id, key: extension.key, what });
    try {
      return await this.#running.run(extension, work);
    } finally {
      this.send(this.host.request("leave", id));
    }
  }

  remark(remark: Remark): void {
    this.send(this.host.request("remark", remark));
  }

  fault(what: string, name = this.culprit): void {
    this.remark({ kind: "fault", text: `The extension "${name}" ${what}` });
  }

  /** For a request that nothing waits on. A host that refuses it is about to end this worker. */
  send(request: Promise<unknown>): void {
    request.catch(() => {});
  }
}
