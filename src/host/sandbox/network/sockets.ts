import { readdir, readFile, readlink } from "node:fs/promises";
import type { Socket } from "node:net";

/** A row of the kernel's table: the two ends, the state, the user and the inode. */
const ROW = /^ *\d+: (\w+):(\w+) (\w+):(\w+) (\w+)(?: +\S+){3} +(\d+) +\S+ +(\d+)/gm;
const LISTENING = "0A";

/** One end of a TCP connection, or a socket that listens. */
export interface SocketEntry {
  /** Where it can be reached from its own namespace. */
  host: string;
  port: number;
  uid: number;
  /** "0" once its process has closed it. */
  inode: string;
}

type Row = SocketEntry & { state: string; peerHost: string; peerPort: number };

/** The TCP ports that are listened on in the network namespace of a process. */
export async function listeners(pid: number | "self"): Promise<SocketEntry[]> {
  const rows = await Promise.all([readTable(pid, "tcp"), readTable(pid, "tcp6")]);
  return rows.flat().filter(({ state }) => state === LISTENING);
}

/** The other end of a connection that was accepted in the network namespace of a process. */
export async function findPeer(pid: number | "self", client: Socket): Promise<SocketEntry | undefined> {
  const [from, to] = [client.remoteAddress, client.localAddress].map((address) => address?.replace("::ffff:", ""));
  const { remotePort, localPort } = client;
  const isPeer = ({ host, port, peerHost, peerPort }: Row): boolean =>
    port === remotePort && peerPort === localPort && host === from && peerHost === to;

  return (await readTable(pid, "tcp")).find(isPeer) ?? (await readTable(pid, "tcp6")).find(isPeer);
}

/** Whether another user of this machine has made a connection. Root relays for others, as WSL does for Windows. */
export async function isStranger(client: Socket): Promise<boolean> {
  const peer = await findPeer("self", client);
  return peer !== undefined && (peer.inode === "0" || ![0, process.getuid?.()].includes(peer.uid));
}

/** The inodes of the sockets that a process and its descendants hold. */
export async function socketsUnder(pid: number): Promise<string[]> {
  const pids = [pid, ...(await descendantsOf(pid))];
  const links = await Promise.all(pids.map((each) => readEach(`/proc/${each}/fd`, (path) => readlink(path))));
  return links.flat().flatMap((link) => /^socket:\[(\d+)/.exec(link)?.[1] ?? []);
}

/** None where there is no `/proc`. */
export async function descendantsOf(pid: number): Promise<number[]> {
  const lists = await readEach(`/proc/${pid}/task`, (path) => readFile(`${path}/children`, "utf8"));
  const children = (lists.join(" ").match(/\d+/g) ?? []).map(Number);
  return [...children, ...(await Promise.all(children.map(descendantsOf))).flat()];
}

async function readEach(folder: string, read: (path: string) => Promise<string>): Promise<string[]> {
  const names = await readdir(folder).catch(() => []);
  return Promise.all(names.map((name) => read(`${folder}/${name}`).catch(() => "")));
}

async function readTable(pid: number | "self", name: string): Promise<Row[]> {
  const table = await readFile(`/proc/${pid}/net/${name}`, "latin1").catch(() => "");
  return Array.from(table.matchAll(ROW), (row) => {
    const [, host = "", port = "", peerHost = "", peerPort = "", state = "", uid = "", inode = ""] = row;
    return {
      host: addressOf(host),
      port: Number.parseInt(port, 16),
      peerHost: addressOf(peerHost),
      peerPort: Number.parseInt(peerPort, 16),
      state,
      uid: Number(uid),
      inode,
    };
  });
}

/** Only loopback matters here, and IPv6 has one such address. */
function addressOf(hex: string): string {
  if (hex.length > 8 && !hex.includes("FFFF0000")) return "::1";

  const address = Array.from(Buffer.from(hex.slice(-8), "hex").reverse()).join(".");
  return address === "0.0.0.0" ? "127.0.0.1" : address;
}
