import type { AbortOptions, GuardOptions, ListenOptions } from "./api.js";
import type { Access } from "./bind.js";
import { escapeControls } from "./errors.js";
import { type SocketPath, typeName } from "./path.js";
import { validateServer } from "./server.js";

// One below (gid_t)-1, which tells chown to leave the group as it is.
const maxGID = 4294967294;

/** Refuses bad arguments before anything is touched. SocketPath has checked the path's spelling. */
export function validate(path: SocketPath, server: unknown, options?: ListenOptions): Access {
  const access = validateAccess(path, options);
  validateServer(path, server);
  return access;
}

export function validateAccess(path: SocketPath, options: ListenOptions = {}): Access {
  path.address(); // refuses a path that is too long for a socket
  validateIsObject(path, options);
  const { group = "", mode = group === "" ? 0o600 : 0o660 } = options;
  validateMode(path, mode);
  return { mode, group: group === "" ? undefined : { gid: lookUpGroup(path, group), name: `${group}` } };
}

export function validateSignal(path: SocketPath, options: AbortOptions = {}): AbortSignal | undefined {
  validateIsObject(path, options);
  // Refuse two likely mistakes, since ignoring them would make the call wait for ever.
  if ("aborted" in options) {
    throw path.refuse("invalid-option", "invalid options: give { signal }, not the signal itself");
  }
  if ("timeout" in options) {
    const remedy = "give { signal: AbortSignal.timeout(5000) }";
    throw path.refuse("invalid-option", `invalid options: there is no timeout; ${remedy}`);
  }
  const { signal } = options;
  if (signal !== undefined && typeof signal?.addEventListener !== "function") {
    const remedy = "give an AbortSignal, such as AbortSignal.timeout(5000)";
    throw path.refuse("invalid-option", `invalid signal: it is ${typeName(signal)}; ${remedy}`);
  }
  return signal;
}

export function validateOnError(path: SocketPath, { onError }: GuardOptions = {}): GuardOptions["onError"] {
  if (onError !== undefined && typeof onError !== "function") {
    throw path.refuse("invalid-option", `invalid onError: it is ${typeName(onError)}; give a function`);
  }
  return onError;
}

function validateIsObject(path: SocketPath, options: unknown): void {
  if (typeof options !== "object" || options === null) {
    throw path.refuse("invalid-option", `invalid options: give an object, not ${typeName(options)}`);
  }
}

function validateMode(path: SocketPath, mode: number): void {
  if (!Number.isInteger(mode) || mode < 0) {
    const given = typeof mode === "number" ? mode : typeName(mode);
    throw path.refuse("invalid-option", `invalid mode: it is ${given}; give permission bits, such as 0o660`);
  }
  const invalid = (why: string) =>
    path.refuse("invalid-option", `invalid mode 0${mode.toString(8).padStart(3, "0")}: ${why}`);
  if (mode > 0o777) throw invalid("only the permission bits 0777 may be set");
  if (!(mode & 0o200)) throw invalid("the owner needs write permission (0200) to probe the socket");
}

function lookUpGroup(path: SocketPath, group: string | number): number {
  if (typeof group !== "string" && typeof group !== "number") {
    throw path.refuse("invalid-option", `invalid group: it is ${typeName(group)}; give a name or a numeric gid`);
  }
  const quoted = `"${escapeControls(`${group}`)}"`;
  const invalid = (why: string) => path.refuse("invalid-option", `invalid group ${quoted}: ${why}`);
  let gid: number | undefined;
  try {
    gid = typeof group === "number" || /^[0-9]+$/.test(group) ? Number(group) : path.sys.groupId(group);
  } catch (cause) {
    throw path.refuse("io", `looking up group ${quoted}: ${path.sys.describe(cause)}`, cause);
  }
  if (gid === undefined) throw invalid("no such group; give an existing name or a numeric gid");
  if (!Number.isInteger(gid) || gid < 0 || gid > maxGID) throw invalid(`a gid must be between 0 and ${maxGID}`);
  return gid;
}
