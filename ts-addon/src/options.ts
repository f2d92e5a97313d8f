import type { AbortOptions, ListenOptions } from "./api.js";
import { escapeControls } from "./errors.js";
import { type SocketPath, typeName } from "./path.js";

/** Options, validated and with their defaults filled in. */
export interface Access {
  readonly mode: number;
  readonly group: { readonly name: string; readonly gid: number } | undefined;
}

// To chown, the next gid up means "leave the group as it is".
const maxGid = 4294967294;

/** Checks all that a listener needs and a bare lock does not. */
export function checkAccess(path: SocketPath, options: ListenOptions = {}): Access {
  path.address();
  checkIsObject(path, options);
  const { group = "", mode = group === "" ? 0o600 : 0o660 } = options;
  checkMode(path, mode);
  return { mode, group: group === "" ? undefined : { gid: lookUpGroup(path, group), name: `${group}` } };
}

export function checkSignal(path: SocketPath, options: AbortOptions = {}): AbortSignal | undefined {
  checkIsObject(path, options);
  // Ignoring either of these would wait for ever.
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

function checkIsObject(path: SocketPath, options: unknown): void {
  if (typeof options !== "object" || options === null) {
    throw path.refuse("invalid-option", `invalid options: give an object, not ${typeName(options)}`);
  }
}

function checkMode(path: SocketPath, mode: number): void {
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
  if (!Number.isInteger(gid) || gid < 0 || gid > maxGid) throw invalid(`a gid must be between 0 and ${maxGid}`);
  return gid;
}
