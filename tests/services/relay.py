"""Stands between a client and a server on loopback, to count what passes and to delay it.

As a program, `relay.py PORT SECONDS` prints its own port, and relays until its standard input closes.
"""

import contextlib
import queue
import re
import socket
import sys
import threading
import time

REQUEST = re.compile(rb"^(?:GET|HEAD|PROPFIND) \S+ HTTP/1.1\r$", re.MULTILINE)


class Relay:
    """Each round trip takes `latency` seconds more, as does the opening of a connection."""

    def __init__(self, target, latency=0.0):
        self.target, self.latency = int(target), latency
        self.listener = socket.create_server(("127.0.0.1", 0), backlog=512)
        self.port = self.listener.getsockname()[1]
        # The length of each piece that the server sent, and each HTTP request's first line.
        self.sent, self.requests = [], []
        # Called before each piece of the server's is passed on. If it gives true, the connection is cut.
        self.cuts = lambda: False
        threading.Thread(target=self.accept, daemon=True).start()

    def traffic(self):
        """The bytes from the server and the number of HTTP requests, since this was last asked."""
        sent, requests, self.sent, self.requests = self.sent, self.requests, [], []
        return sum(sent), len(requests)

    def accept(self):
        while True:
            client = self.listener.accept()[0]
            server = socket.create_connection(("127.0.0.1", self.target))
            opened = time.monotonic() + self.latency
            for source, sink in [(client, server), (server, client)]:
                sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                pieces = queue.SimpleQueue()
                threading.Thread(target=self.take, args=(source, source is server, opened, pieces), daemon=True).start()
                threading.Thread(target=self.give, args=(sink, pieces), daemon=True).start()

    def take(self, source, is_server, opened, pieces):
        with contextlib.suppress(OSError):
            while piece := source.recv(1 << 20):
                if is_server and self.cuts():
                    break
                if is_server:
                    self.sent.append(len(piece))
                else:
                    self.requests += REQUEST.findall(piece)
                pieces.put((max(time.monotonic(), opened) + self.latency / 2, piece))
        pieces.put(None)

    def give(self, sink, pieces):
        with contextlib.suppress(OSError):
            for due, piece in iter(pieces.get, None):
                time.sleep(max(0, due - time.monotonic()))
                sink.sendall(piece)
            sink.shutdown(socket.SHUT_RDWR)


if __name__ == "__main__":
    print(Relay(sys.argv[1], float(sys.argv[2])).port, flush=True)
    sys.stdin.read()
