import type { AbortOptions, Daemon, GuardOptions, ListenOptions, Outdated, StopOptions, WaitOptions } from "./api.js";
import type { Access } from "./bind.js";
import { escapeControls } from "./errors.js";
import { type SocketPath, typeName } from "./path.js";

// One below (gid_t)-1, which tells chown to leave the group as it is.
const maxGID = 4294967294;
const maxVersion = 256;

/** The options of a listener, validated and with their defaults filled in. */
export interface Settings {
  readonly access: Access;
  readonly version: string;
}

/** Refuses bad options before anything is touched. SocketPath has checked the path's spelling. */
export function validate(path: SocketPath, options: ListenOptions = {}, defaults: ListenOptions = {}): Settings {
  path.address(); // refuses a path that is too long for a socket
  validateIsObject(path, options);
  const { group = defaults.group ?? "", version = defaults.version ?? "" } = options;
  const { mode = defaults.mode ?? (group === "" ? 0o600 : 0o660) } = options;
  validateMode(path, mode);
  const access = { mode, group: group === "" ? undefined : { gid: lookUpGroup(path, group), name: `${group}` } };
  return { access, version: validateVersion(path, version) };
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

function validateVersion(path: SocketPath, version: string): string {
  if (typeof version !== "string") {
    throw path.refuse("invalid-option", `invalid version: it is ${typeName(version)}; give a string`);
  }
  // A lone surrogate, \p{Cs}, has no UTF-8 form.
  if (Buffer.byteLength(version) > maxVersion || /[\p{Cc}\p{Cs}]|^ | $/u.test(version)) {
    const remedy = `use at most ${maxVersion} bytes of text, with no control character and no space at either end`;
    throw path.refuse("invalid-option", `invalid version "${escapeControls(version)}": ${remedy}`);
  }
  return version;
}

export function validateReplace(path: SocketPath, { replace = false }: WaitOptions = {}): boolean | Outdated {
  if (typeof replace === "function") return validateOutdated(path, replace);
  if (typeof replace !== "boolean") {
    throw path.refuse("invalid-option", `invalid replace: it is ${typeName(replace)}; give true, false or a function`);
  }
  return replace;
}

/** Returns the predicate with its answers checked: an async one's promise would call every version outdated. */
export function validateOutdated(path: SocketPath, outdated: Outdated): Outdated {
  const invalid = (why: string) =>
    path.refuse("invalid-option", `invalid predicate: ${why}; give a function from a version to true or false`);
  if (typeof outdated !== "function") throw invalid(`it is ${typeName(outdated)}`);
  return (version) => {
    const answer = outdated(version);
    if (typeof answer !== "boolean") throw invalid(`it returned ${typeName(answer)}`);
    return answer;
  };
}

export function validateDaemon(path: SocketPath, daemon: Daemon): Daemon {
  const invalid = (why: string) => path.refuse("invalid-option", `invalid daemon: ${why}`);
  if (typeof daemon?.command !== "string" || daemon.command === "") throw invalid("give { command, args }");
  const { args = [], cwd = "", stdout, stderr } = daemon;
  if (!Array.isArray(args) || args.some((arg) => typeof arg !== "string"))
    throw invalid("give args as an array of strings");
  if (typeof cwd !== "string") throw invalid(`cwd is ${typeName(cwd)}; give a string`);
  // A pipe would keep the client alive, and break when it ends.
  if (![stdout, stderr].every((to = "ignore") => Number.isInteger(to) || to === "ignore" || to === "inherit")) {
    throw invalid('give stdout and stderr as a descriptor, "ignore" or "inherit"');
  }
  return daemon;
}

/** For a call that cannot replace, where ignoring the option would leave the old holder running. */
export function refuseReplace(path: SocketPath, options: WaitOptions | undefined, needs = "a call that waits"): void {
  if (validateReplace(path, options)) {
    throw path.refuse("invalid-option", `replacing the holder of ${path.given} needs ${needs}`);
  }
}

export function validateKillAfter(path: SocketPath, { killAfter }: StopOptions = {}): number | undefined {
  if (killAfter !== undefined && !(typeof killAfter === "number" && killAfter >= 0)) {
    const given = typeof killAfter === "number" ? killAfter : typeName(killAfter);
    throw path.refuse("invalid-option", `invalid killAfter: it is ${given}; give 0 or more milliseconds`);
  }
  return killAfter;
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
