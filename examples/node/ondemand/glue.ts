import { once } from "node:events";
import type { Server } from "node:net";
import { type DialResult, dialOrUpgrade, runtimePath, waitListener } from "solosock";
import { toNumber, version } from "./version.js";

export { inspect as status, stop } from "solosock";

export const socketPath = (): string => runtimePath("ondemand");

/** Accepts a newer version, so that an old command never undoes an upgrade. */
const outdated = (other: string): boolean => toNumber(other) < toNumber(version);

/** Reaches a daemon that is up to date, and starts `script` as one if need be. */
export function connect(path: string, script: string, signal: AbortSignal): Promise<DialResult> {
  return dialOrUpgrade(path, { command: process.execPath, args: [script, "daemon"] }, outdated, { signal });
}

/**
 * Takes the path, from an outdated daemon if there is one, and serves until it is idle or gets
 * SIGTERM. That signal comes from `stop`, or from the daemon that replaces this one.
 */
export async function daemon(path: string, server: Server, idleMs: number): Promise<void> {
  const leave = new AbortController();
  const leaving = once(leave.signal, "abort");
  process.on("SIGTERM", () => leave.abort());
  const listener = await waitListener(server, path, { version, replace: outdated, signal: leave.signal });
  const idleTimer = setTimeout(() => leave.abort(), idleMs).unref();
  server.on("connection", () => idleTimer.refresh());
  await leaving;
  // A bare close would reset a client that has just connected. A drain hands the socket to a
  // successor, or else removes its name and accepts whoever is queued.
  await listener.drain();
  await listener.close();
}
