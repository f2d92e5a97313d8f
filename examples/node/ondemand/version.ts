export const version: string = process.env.ONDEMAND_VERSION || "1";

/** Gives 0 for what is not a version, such as that of a daemon which recorded none. */
export function toNumber(text: string): number {
  return /^[0-9]+$/.test(text) ? Number(text) : 0;
}
