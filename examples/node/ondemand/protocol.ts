import { createServer, type Server, type Socket } from "node:net";
import { text } from "node:stream/consumers";

/** Returns a server that greets each visitor with one line. */
export function greeter(): Server {
  let visitors = 0;
  return createServer((visitor) => {
    visitor.on("error", () => {}); // one that has hung up must not end the daemon
    visitor.end(`visitor ${++visitors} of daemon ${process.pid}\n`, () => visitor.destroy());
  });
}

/** Prints the daemon's greeting. */
export async function visit(socket: Socket): Promise<void> {
  process.stdout.write(await text(socket));
}
