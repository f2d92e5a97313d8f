// Chooses an application's socket path, by the rule that every language shares.

import { type BigIntStats, chmodSync, mkdirSync } from "node:fs";
import { dirname, isAbsolute, join } from "node:path";
import { attempt, escapeControls, hasCode, SolosockError } from "../errors.js";
import { describeUser } from "../owner.js";
import { maxAddress, SocketPath, typeName } from "../path.js";
import { kindOf } from "../sys/files.js";

export function chooseRuntimePath(app: string): string {
  validateApp(app);
  const { XDG_RUNTIME_DIR: base = "", TMPDIR: temporary = "" } = process.env;
  const shared = `${app}-${process.geteuid?.()}/${app}.sock`;
  const preferred = join(base, app, `${app}.sock`);
  if (isAbsolute(base) && fits(preferred) && !prepare(preferred, base)) return preferred;
  const perUser = join(temporary, shared);
  if (isAbsolute(temporary) && fits(perUser) && !prepare(perUser)) return perUser;
  const last = join("/tmp", shared);
  const unfit = prepare(last);
  if (unfit) throw unfit;
  return last;
}

function validateApp(app: string): void {
  if (typeof app === "string" && !/^\.{0,2}$|[/\\\p{Cc}]/u.test(app)) return;
  const given = typeof app === "string" ? ` "${escapeControls(app)}":` : `: it is ${typeName(app)};`;
  throw new SolosockError(
    "invalid-option",
    "",
    `invalid application name${given} give a plain file name such as myapp`,
  );
}

function fits(sockPath: string): boolean {
  return Buffer.byteLength(sockPath) <= maxAddress;
}

/** Makes the socket's directory, inside `base` if given. It returns a refusal to pass over, and throws any other. */
function prepare(sockPath: string, base?: string): SolosockError | undefined {
  const path = new SocketPath(sockPath);
  path.address(); // refuses a path that is too long for a socket
  const unfit = base === undefined ? undefined : ensurePrivate(path, base, { isBase: true });
  return unfit ?? ensurePrivate(path, dirname(sockPath), { isBase: false });
}

/** A base is the user's own setting, so it may be a symlink, and it is another user's after `su`. */
function ensurePrivate(path: SocketPath, dir: string, { isBase }: { isBase: boolean }): SolosockError | undefined {
  let info: BigIntStats;
  try {
    makeDirectory(dir);
    info = path.sys.lstatExisting(isBase ? `${dir}/.` : dir);
  } catch (cause) {
    const refusal = path.refuse("io", `creating directory ${dir}: ${path.sys.describe(cause)}`, cause);
    // A failure that passes, such as a full disk, must not move the path, or two runs would get a daemon each.
    if (hasCode(cause, "EACCES", "EPERM", "EROFS", "ENOENT", "ENOTDIR")) return refusal;
    throw refusal;
  }
  if (!info.isDirectory()) throw path.invalid(`"${dir}" is not a directory (${kindOf(info)})`);
  if (Number(info.uid) !== process.geteuid?.()) {
    const refusal = path.invalid(
      `directory "${dir}" is somebody else's (owned by ${describeUser(path.sys, info.uid)})`,
    );
    if (isBase) return refusal;
    throw refusal;
  }
  if (info.mode & 0o022n) {
    const mode = (info.mode & 0o777n).toString(8).padStart(3, "0");
    throw path.invalid(`others can write to directory "${dir}" (mode 0${mode}); make it 0700`);
  }
  return undefined;
}

function makeDirectory(dir: string): void {
  try {
    mkdirSync(dir, 0o700);
  } catch (error) {
    if (hasCode(error, "EEXIST")) return;
    throw error;
  }
  attempt(() => chmodSync(dir, 0o700)); // daemons on sockets often run under umask 0177
}
