import { once } from "node:events";
import type { AddressInfo, Server } from "node:net";
import { BelayError, messageOf } from "../../protocol/failure.ts";

/** Listens on the port asked for, or else on the remembered one if it is free, or else on any. Returns the port. */
export async function listen(
  server: Server,
  address: string,
  ports: { asked?: number; remembered?: number },
): Promise<number> {
  const port = ports.asked ?? ports.remembered ?? 0;
  try {
    await once(server.listen(port, address), "listening");
    return (server.address() as AddressInfo).port;
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    const portIsAtFault = port !== 0 && (code === "EADDRINUSE" || code === "EACCES");
    if (portIsAtFault && ports.asked === undefined) return listen(server, address, {});

    if (portIsAtFault) {
      const message = code === "EACCES" ? `You may not listen on port ${port}.` : `Port ${port} is already in use.`;
      const hint = "Pick another with --port, or leave it out.";
      throw new BelayError({ layer: "usage", code: "PORT_UNUSABLE", message, hint });
    }
    const message = `Cannot listen on ${address} (${code ?? messageOf(error)}).`;
    const hint = "Give --host an address of this machine.";
    throw new BelayError({ layer: "usage", code: "ADDRESS_UNUSABLE", message, hint });
  }
}
