/** The longest sleep of the first in line, which bounds a takeover. */
export const pollLimitMs = 50;

/** For the message of a call that gives up. */
export function secondsSince(start: number): string {
  return ((performance.now() - start) / 1000).toFixed(1);
}

/** The sleeps of one waiting call: exponential backoff with jitter, cut short by a signal. */
export class Backoff {
  readonly #signal: AbortSignal | undefined;
  readonly #keepsAlive: boolean;
  #delay = 1;
  #timer: NodeJS.Timeout | undefined;
  #resume = () => {};

  constructor(signal: AbortSignal | undefined, { keepsAlive }: { keepsAlive: boolean }) {
    this.#signal = signal;
    this.#keepsAlive = keepsAlive;
    // One listener serves every sleep. timers/promises adds one for each, which costs an idle standby CPU.
    signal?.addEventListener("abort", this.wake);
  }

  /** Returns the next delay in milliseconds, which is at most `cap`. */
  next(cap: number): number {
    const delay = Math.min(this.#delay, cap);
    this.#delay = delay * 2;
    return (delay * (1 + Math.random())) / 2;
  }

  reset(): void {
    this.#delay = 1;
  }

  sleep(ms: number): Promise<void> {
    return new Promise((resolve) => {
      this.#resume = resolve;
      this.#timer = setTimeout(resolve, Math.max(1, Math.round(ms)));
      if (!this.#keepsAlive) this.#timer.unref();
    });
  }

  readonly wake = (): void => {
    clearTimeout(this.#timer);
    this.#resume();
  };

  close(): void {
    clearTimeout(this.#timer);
    this.#signal?.removeEventListener("abort", this.wake);
  }
}
