import { constants } from "node:os";

/** The kinds of refusal. The strings are stable, and the same in every implementation. */
export type ErrorCode =
  "locked" | "live" | "not-socket" | "invalid-path" | "invalid-option" | "io" | "lost" | "unsupported";

/** A hint for people. Process numbers are reused: never signal one on the strength of this. */
export interface Owner {
  /** In the owner's own PID namespace. */
  readonly pid: number;
  /** With control characters escaped. */
  readonly host: string;
  readonly since: Date | undefined;
  /** Always `unknown` for another host or PID namespace. */
  readonly liveness: "unknown" | "alive" | "dead";
  /** The owner's `version` option, with control characters escaped. Missing if it gave none. */
  readonly version?: string;
}

/** A refusal. The system's own error, where there is one, is its `cause`. */
export class SolosockError extends Error {
  readonly code: ErrorCode;
  /** The socket path, as the caller spelled it. */
  readonly path: string;
  /** For `locked`, the holder if it is known. */
  declare readonly owner?: Owner;
  /** For `locked` and `live`, what `server.listen` gives for a path in use: `-os.constants.errno.EADDRINUSE`. */
  declare readonly errno?: number;

  constructor(
    code: ErrorCode,
    path: string,
    message: string,
    details: { cause?: unknown; owner?: Owner | undefined } = {},
  ) {
    super(message, details.cause === undefined ? undefined : { cause: details.cause });
    this.code = code;
    this.path = path;
    if (details.owner) this.owner = details.owner;
    if (code === "locked" || code === "live") this.errno = -constants.errno.EADDRINUSE;
  }

  static {
    SolosockError.prototype.name = "SolosockError";
  }
}

/** Whether `error` is a refusal or a system error with one of these codes. */
export function hasCode(error: unknown, ...codes: string[]): boolean {
  return codes.includes((error as { code?: string } | undefined)?.code ?? "");
}

/** Runs a step whose failure changes nothing, or would hide a more telling one. */
export function attempt<T>(step: () => T): T | undefined {
  try {
    return step();
  } catch {
    return undefined;
  }
}

const namedControls: Record<string, string> = { "\t": "\\t", "\n": "\\n", "\r": "\\r" };

/** Keeps text from a file or a configuration from driving the terminal that shows it. */
export function escapeControls(text: string): string {
  return text.replace(/\p{Cc}/gu, (c) => namedControls[c] ?? `\\x${c.charCodeAt(0).toString(16).padStart(2, "0")}`);
}
