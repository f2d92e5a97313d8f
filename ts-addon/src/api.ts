// The public types. The classes behind them stay private to the package.

import type { Server, Socket } from "node:net";
import type { Owner, SolosockError } from "./errors.js";

/** Who may connect to a socket, and what its owner says of itself. */
export interface ListenOptions {
  /** Permission bits, whatever the umask. The default is `0o600`, or `0o660` with a group. */
  mode?: number | undefined;
  /** A group name or a gid. A gid is not looked up. The empty string means none. */
  group?: string | number | undefined;
  /** The daemon's own version, for `Owner.version`: at most 256 bytes, on one line. It is never compared. */
  version?: string | undefined;
}

export interface AbortOptions {
  /** Ends the call. For a time limit, pass `AbortSignal.timeout(ms)`. */
  signal?: AbortSignal | undefined;
}

export interface WaitOptions extends ListenOptions, AbortOptions {
  /**
   * Goes ahead of every standby, and sends the present holder SIGTERM. It is refused where `stop` would be.
   * With a predicate it replaces only an outdated holder, and rejects with `locked` once any other serves.
   */
  replace?: boolean | Outdated | undefined;
}

/** Says whether a holder with this version should be replaced. One that gave no version has the empty string. */
export type Outdated = (version: string) => boolean;

/** How to start a daemon. It must take the path with solosock, and must not fork into the background. */
export interface Daemon {
  /** The program, as for `spawn`. No shell reads it. */
  command: string;
  args?: readonly string[] | undefined;
  /** The default is `/`, or this process's directory if the start may depend on a relative path. */
  cwd?: string | undefined;
  /** The default is `process.env`. */
  env?: NodeJS.ProcessEnv | undefined;
  /** The default is an unnamed temporary file, whose end is quoted if the daemon exits before it serves. */
  stdout?: number | "ignore" | "inherit" | undefined;
  /** As `stdout`. */
  stderr?: number | "ignore" | "inherit" | undefined;
}

/** What a call did to get its daemon. It is `found` too if another client started or replaced that. */
export type Outcome = "found" | "started" | "replaced";

/** What `dialOrUpgrade` gives. */
export interface DialResult {
  readonly socket: Socket;
  readonly outcome: Outcome;
}

export interface StopOptions extends AbortOptions {
  /** Sends SIGKILL if the holder has not let go after this many milliseconds. The default is never to. */
  killAfter?: number | undefined;
}

export interface GuardOptions extends AbortOptions {
  /** Called for each check that fails and will be retried. If it throws, the guard rejects with that error. */
  onError?: ((error: SolosockError) => void) | undefined;
}

/** A server's hold on a socket path. */
export interface Listener {
  /** Whether the call that made this listener removed a stale socket. */
  readonly replacedStale: boolean;
  /** Why a guard's latest check failed, if it did. It outlasts the guard, so it can be read after an abort. */
  readonly guardFailure?: SolosockError | undefined;
  /**
   * Hands the socket to the heir or else removes it, waits for connections to end as `server.close`
   * does, and then releases the lock, unless the listener came from {@link Lock.listen}. Later calls
   * wait for the first, and succeed. Closing the server directly cleans up too.
   */
  close(): Promise<void>;
  /**
   * Looks once a second, and restores the lock file and the socket if they were deleted.
   * Resolves when the listener closes. Rejects with the code `lost` when the path cannot
   * be had back, and with the signal's reason when that aborts.
   */
  guard(options?: GuardOptions): Promise<void>;
  [Symbol.asyncDispose](): Promise<void>;
}

/** The listener that every call gives. {@link Listener} stays apart for programs that implement it. */
export interface DrainableListener extends Listener {
  /** Whether the socket came from another instance, along with the clients queued on it. */
  readonly inherited: boolean;
  /**
   * Hands the socket to the heir, or else removes its name and accepts whoever is queued. It
   * resolves once the server accepts no more. It ends no connection, and keeps the lock until close.
   */
  drain(): Promise<void>;
}

/**
 * The exclusive right to a socket path. It lasts until it is closed or its thread ends:
 * the garbage collector never releases it, and child processes do not inherit it.
 */
export interface Lock<L extends Listener = Listener> {
  /**
   * Removes a stale socket, if there is one, and makes `server` listen at the path. A lock
   * has one listener at a time. Closing that keeps the lock, and so does a failure here.
   * After `takeOver` it listens on the inherited socket, and `options` add to that call's.
   */
  listen(server: Server, options?: ListenOptions): Promise<L>;
  /** Removes a stale socket, for code that binds by itself, and says whether it did. */
  clearStale(): boolean;
  /**
   * Closes the lock's listener, and then releases the lock. With no listener, the lock is
   * free by the time this returns. Later calls wait for the first, and succeed.
   */
  close(): Promise<void>;
  [Symbol.asyncDispose](): Promise<void>;
}

/** What `inspect` found. */
export interface Status {
  readonly socket: "unknown" | "absent" | "stale" | "live" | "not-socket";
  readonly lock: "unknown" | "free" | "held";
  /** The lock's holder or, if it is not held, the last one if that never released it. */
  readonly owner: Owner | undefined;
  /** How many standbys are queued. */
  readonly waiters: number;
  /** The pid of the standby that a closing holder would hand its socket to. Missing if there is none. */
  readonly heir?: number;
}
