"""A relay on loopback between the browser and the server, to make the server seem hung or stopped."""

import socket
import socketserver
import threading
from contextlib import suppress


class Proxy(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.port, self.url = port, f"http://127.0.0.1:{self.server_address[1]}"
        self.is_flowing, self.is_cut, self.sockets = threading.Event(), False, set()
        self.were_cut = set()
        self.is_flowing.set()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def hang(self):
        self.is_flowing.clear()

    def cut(self):
        self.is_cut = True
        for each in list(self.sockets):
            self.were_cut.add(each)
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def mend(self):
        self.is_cut = False
        self.is_flowing.set()

    def server_close(self):
        self.shutdown()
        super().server_close()


class _Relay(socketserver.BaseRequestHandler):
    def handle(self):
        if self.server.is_cut:
            return
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.server.port)) as upstream:
            self.server.sockets.add(self.request)
            for each in (upstream, self.request):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=self._copy, args=(self.request, upstream), daemon=True).start()
            self._copy(upstream, self.request)
        self.server.sockets.discard(self.request)

    def _copy(self, source, sink):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                self.server.is_flowing.wait()
                if source is self.request and self.request in self.server.were_cut:
                    break  # What a hung server had yet to read is lost with it.
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)
