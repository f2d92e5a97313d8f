import { readFileSync } from "node:fs";
import { join } from "node:path";

/** Names the build of the addon that this process can load. */
export function hostTarget(): string {
  const target = `${process.platform}-${process.arch}`;
  return process.platform === "linux" ? `${target}-${usesMusl() ? "musl" : "glibc"}` : target;
}

/** Throws in a bundle, whose parent directories may be anybody's and must not be searched for a binary. */
export function packageDir(): string {
  if (!__filename.endsWith(join("dist", "sys", "target.js"))) throw new Error("solosock is in a bundle");
  return join(__dirname, "..", "..");
}

export function binaryPath(target: string): string {
  return join(packageDir(), "prebuilds", target, "solosock.node");
}

/** Loads from the package's directory. The name is computed, so a bundler does not stumble on a binary. */
export function load(target: string): unknown {
  return require(binaryPath(target));
}

// Looks at the C library that this process has loaded, since a system can have both installed.
// It looks for glibc's names, because musl's file may be ld-musl-ARCH.so.1 or plain libc.so.
function usesMusl(): boolean {
  try {
    return !/\/libc(\.so\.6|-2\.[0-9.]+so)/.test(readFileSync("/proc/self/maps", "latin1"));
  } catch {
    const report = process.report.getReport() as { header?: { glibcVersionRuntime?: string } };
    return report.header?.glibcVersionRuntime === undefined;
  }
}
