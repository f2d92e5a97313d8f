// The content of a lock file, format 1. It is a hint for people; exclusion never rests on it.

import { isUtf8 } from "node:buffer";
import { attempt } from "./errors.js";
import type { System } from "./sys/system.js";

export interface Record {
  readonly pid: number;
  readonly host: string;
  /** 0 if there is none. */
  readonly pidns: bigint;
  /** Unix seconds, or 0 if there are none. */
  readonly since: number;
  /** Empty if there is none. */
  readonly version: string;
}

const recordMagic = "solosock ";
const recordHeader = `${recordMagic}1`;
/** The first line of a record in any format. */
const anyHeader = new RegExp(`^${recordMagic}[0-9]{1,9}\\r?\\n`);
const maxRecord = 4096;
const maxPID = 2 ** 31 - 1;
const maxSince = 253402300799; // the end of the year 9999

export const releasedRecord = `${recordHeader}\npid=0\n`;

export function formatRecord({ pid, host, pidns, since, version }: Record): string {
  const optional = (key: string, value: bigint | string) => (value ? `${key}=${value}\n` : "");
  return `${recordHeader}\npid=${pid}\nhost=${host}\n${optional("pidns", pidns)}since=${since}\n${optional("version", version)}`;
}

/**
 * Replaces the file's content, if that is ours to replace: it may be a pid file from before
 * an upgrade, or a link to somebody's data. The lock works without a record, so this cannot fail.
 */
export function writeRecord(sys: System, fd: number, text: string): void {
  attempt(() => {
    const { nlink, size } = sys.fstat(fd);
    if (nlink !== 1n || (size > 0n && !anyHeader.test(sys.readStart(fd, maxRecord).toString()))) return;
    // Padding is cheaper than truncating, and readers never see the file empty.
    if (size > maxRecord) sys.truncate(fd);
    const padding = size > maxRecord ? 0 : Math.max(0, Number(size) - Buffer.byteLength(text));
    sys.writeStart(fd, text + "\n".repeat(padding));
  });
}

/** Returns undefined if the file cannot be read, or holds no record. */
export function readRecord(sys: System, fd: number): Record | undefined {
  return attempt(() => parseRecord(sys.readStart(fd, maxRecord)));
}

/** Returns undefined for a released record and for anything malformed. */
function parseRecord(content: Buffer): Record | undefined {
  // Drop a last line that the size limit cut short, since it could read as another pid.
  const whole =
    content.length < maxRecord ? content : content.subarray(0, content.lastIndexOf("\n", maxRecord - 1) + 1);
  const [first, ...lines] = whole.toString().split("\n").map(trim).filter(Boolean);
  if (!isUtf8(whole) || first !== recordHeader) return undefined;

  const fields = new Map<string, string>();
  for (const line of lines) {
    const split = line.indexOf("=");
    if (split < 0) return undefined;
    const key = trim(line.slice(0, split));
    const isNumber = ["pid", "pidns", "since"].includes(key);
    if (!isNumber && key !== "host" && key !== "version") continue;
    const value = trim(line.slice(split + 1));
    if (fields.has(key) || (isNumber && !/^[0-9]{1,19}$/.test(value))) return undefined;
    fields.set(key, value);
  }
  const pid = Number(fields.get("pid") ?? 0);
  const since = Number(fields.get("since") ?? 0);
  if (pid === 0 || pid > maxPID || since > maxSince) return undefined;
  return {
    pid,
    host: fields.get("host") ?? "",
    pidns: BigInt(fields.get("pidns") ?? 0),
    since,
    version: fields.get("version") ?? "",
  };
}

// String.prototype.trim takes more than the format allows, such as a byte order mark.
function trim(text: string): string {
  return text.replace(/^[ \t\r]+|[ \t\r]+$/g, "");
}
