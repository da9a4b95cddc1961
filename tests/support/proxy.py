"""A loopback proxy in front of the tests' PostgreSQL that can cut a connection at COMMIT."""

import re
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress
from select import select

OPENING = re.compile(rb"BEGIN|SET TRANSACTION")
COMMIT = re.compile(rb"COMMIT;?\0")


class Relay(socketserver.BaseRequestHandler):
    def handle(self):
        client, writing = self.request, False
        with suppress(OSError), socket.create_connection(self.server.upstream) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                source = select([client, server], [], [])[0][0]
                if not (data := source.recv(65536)):
                    return
                if source is client and OPENING.search(data):
                    writing = b"READ ONLY" not in data
                if source is client and writing and self.server.cuts and COMMIT.search(data):
                    if self.server.cuts.pop(0) == "after":
                        server.sendall(data)
                        server.recv(65536)  # The acknowledgement, which the client never gets.
                    return
                (server if source is client else client).sendall(data)


@contextmanager
def cutting_proxy(port):
    """Each entry in `cuts` drops one writer's COMMIT, "before" or "after" it arrives."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as proxy:
        proxy.daemon_threads = True
        proxy.upstream, proxy.port, proxy.cuts = ("127.0.0.1", port), proxy.server_address[1], []
        threading.Thread(target=proxy.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
