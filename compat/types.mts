// Compiles only if today's declarations keep what the release declared. Additions pass.

import type * as released from "../../released/ts-addon/dist/index.js";
import type * as today from "./dist/index.js";

type Fits<From extends To, To> = [From, To];

export type Kept = [
  Fits<keyof typeof released, keyof typeof today>,
  Fits<keyof released.Listener, keyof today.Listener>,
  Fits<keyof released.Lock, keyof today.Lock>,
  Fits<keyof released.SolosockError, keyof today.SolosockError>,
  Fits<keyof released.ListenOptions, keyof today.ListenOptions>,
  Fits<keyof released.AbortOptions, keyof today.AbortOptions>,
  Fits<released.ListenOptions, today.ListenOptions>,
  Fits<released.AbortOptions, today.AbortOptions>,
  Fits<released.AbortOptions, NonNullable<Parameters<today.Listener["guard"]>[0]>>,
  Fits<released.Listener, today.Listener>,
  Fits<released.ErrorCode, today.ErrorCode>,
  Fits<today.Owner, released.Owner>,
  Fits<today.Status, released.Status>,
];
