import { once } from "node:events";
import { createServer, request } from "node:http";
import { type AddressInfo, connect, type Socket } from "node:net";

/** A reverse proxy that passes on what is under `target`'s path, WebSockets too, and notes everything else. */
export class PrefixProxy {
  url = "";
  readonly strays: string[] = [];
  readonly #sockets = new Set<Socket>();
  readonly #server = createServer();

  async start(target: string): Promise<void> {
    const { hostname: host, port, pathname: prefix } = new URL(target);
    const isOurs = (path = "") => path === prefix || path.startsWith(`${prefix}/`);

    this.#server.on("connection", (socket) => this.#sockets.add(socket));
    this.#server.on("request", (incoming, outgoing) => {
      const { method, url: path, headers } = incoming;
      if (!isOurs(path)) {
        this.strays.push(path ?? "");
        outgoing.writeHead(404).end();
        return;
      }
      const onward = request({ host, port, method, path, headers }, (reply) => {
        reply.pipe(outgoing.writeHead(reply.statusCode ?? 502, reply.headers));
      });
      incoming.pipe(onward.on("error", () => outgoing.destroy()));
    });
    this.#server.on("upgrade", (incoming, socket) => {
      if (!isOurs(incoming.url)) {
        this.strays.push(incoming.url ?? "");
        socket.destroy();
        return;
      }
      const onward = connect(Number(port), host).on("error", () => socket.destroy());
      const headers = Object.entries(incoming.headers).map(([name, value]) => `${name}: ${String(value)}\r\n`);
      onward.write(`GET ${incoming.url} HTTP/1.1\r\n${headers.join("")}\r\n`);
      socket.on("error", () => onward.destroy()).on("close", () => onward.destroy());
      socket.pipe(onward).pipe(socket);
    });

    await once(this.#server.listen(0, "127.0.0.1"), "listening");
    this.url = `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}${prefix}`;
  }

  stop(): void {
    this.#server.close();
    this.#sockets.forEach((socket) => socket.destroy());
  }
}
