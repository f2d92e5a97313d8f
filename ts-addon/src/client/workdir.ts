// Chooses the daemon's working directory, so that it pins no mount that it does not need.

import { lstatSync, statSync } from "node:fs";
import type { Daemon } from "../api.js";
import { attempt } from "../errors.js";
import { getcwd, type SocketPath } from "../path.js";

/** Returns the program to run and where. An undefined `cwd` is the client's own. */
export function locate(path: SocketPath, daemon: Daemon): { command: string; cwd: string | undefined } {
  const { command, cwd } = daemon;
  if (cwd || mayDependOnDirectory(path, daemon)) return { command, cwd: cwd || undefined };
  const isRelative = command.includes("/") && !command.startsWith("/");
  return { command: isRelative ? `${getcwd()}/${command}` : command, cwd: "/" };
}

function mayDependOnDirectory(path: SocketPath, { command, args = [], env = process.env }: Daemon): boolean {
  const values = args.map((arg) => arg.slice(arg.indexOf("=") + 1));
  // A shell sets $_ to the command as it was typed, such as ./client, which the daemon has no use for.
  const { _, ...variables } = env;
  // spawn searches $PATH after it has changed directory.
  const searched = command.includes("/") ? [] : (env.PATH?.split(":") ?? []);
  return (
    !path.given.startsWith("/") ||
    [...args, ...values, ...Object.values(variables)].some((text) => isRelativePath(`${text ?? ""}`)) ||
    searched.some((dir) => !dir.startsWith("/") && exists(`${dir || "."}/${command}`))
  );
}

/** Whether `text` names a file from here, or one that could be made in a directory from here. */
function isRelativePath(text: string): boolean {
  if (text === "" || text.startsWith("/")) return false;
  const end = text.lastIndexOf("/");
  return exists(text) || (end > 0 && isDirectory(text.slice(0, end)));
}

function exists(name: string): boolean {
  return attempt(() => lstatSync(name, { throwIfNoEntry: false })) !== undefined;
}

export function isDirectory(name: string): boolean {
  return attempt(() => statSync(name, { throwIfNoEntry: false }))?.isDirectory() ?? false;
}
