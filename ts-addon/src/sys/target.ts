import { readFileSync } from "node:fs";
import { join } from "node:path";

/** Names the build of the addon that this process can load. */
export function hostTarget(): string {
  const target = `${process.platform}-${process.arch}`;
  return process.platform === "linux" ? `${target}-${usesMusl() ? "musl" : "glibc"}` : target;
}

export function binaryPath(target: string): string {
  return join(__dirname, "..", "..", "prebuilds", target, "solosock.node");
}

// Looks at the C library that this process has loaded, since a system can have both installed.
function usesMusl(): boolean {
  try {
    return readFileSync("/proc/self/maps", "latin1").includes("/ld-musl-");
  } catch {
    const report = process.report.getReport() as { header?: { glibcVersionRuntime?: string } };
    return report.header?.glibcVersionRuntime === undefined;
  }
}
