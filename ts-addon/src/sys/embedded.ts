// Loads the addon on Bun, whose bundler embeds a binary only if its name is written out.
// Other bundlers would fail on these names, so package.json shows this file to Bun alone.

export function load(target: string): unknown {
  // Within a try, the bundler lets a binary be missing, as most are unless `make prebuilds` was run.
  try {
    if (target === "linux-x64-glibc") return require("../../prebuilds/linux-x64-glibc/solosock.node");
    if (target === "linux-arm64-glibc") return require("../../prebuilds/linux-arm64-glibc/solosock.node");
    if (target === "linux-x64-musl") return require("../../prebuilds/linux-x64-musl/solosock.node");
    if (target === "linux-arm64-musl") return require("../../prebuilds/linux-arm64-musl/solosock.node");
    if (target === "darwin-x64") return require("../../prebuilds/darwin-x64/solosock.node");
    if (target === "darwin-arm64") return require("../../prebuilds/darwin-arm64/solosock.node");
  } catch (cause) {
    throw new Error(`the binary for ${target} is missing or does not load`, { cause });
  }
  throw new Error(`there is no binary for ${target}`);
}
