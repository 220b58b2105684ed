import type { Channels, ChannelsParts } from "./channels.ts";

interface ChannelsOnDemand extends Pick<Channels, "tend" | "close"> {
  load(): Promise<Channels>;
}

/** Loads the channels' code once one is set up, or the person asks about them. */
export function openChannelsOnDemand(parts: ChannelsParts): ChannelsOnDemand {
  let loaded: Promise<Channels> | undefined;
  let isClosed = false;

  function load(): Promise<Channels> {
    loaded ??= import("./channels.ts").then(({ Channels }) => new Channels(parts));
    return loaded;
  }

  function isSetUp(): boolean {
    try {
      return parts.store.channels.names().length > 0 || Object.keys(parts.settings.current().channels).length > 0;
    } catch {
      // Whoever needs the settings next says what is wrong with them.
      return false;
    }
  }

  return {
    load,
    async tend() {
      if (!isClosed && (loaded || isSetUp())) await (await load()).tend();
    },
    async close() {
      isClosed = true;
      await (await loaded)?.close();
    },
  };
}
