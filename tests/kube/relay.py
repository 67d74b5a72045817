"""A TCP relay on loopback whose connections can go silent, as behind a load balancer that has lost them."""

import socket
import threading
from contextlib import suppress


class Relay:
    def __init__(self, target_port):
        self._target = ("127.0.0.1", target_port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._open, self.silent = set(), set()
        threading.Thread(target=self._accept, daemon=True).start()

    def silence_watches(self):
        """Each open connection gets no reply until its client speaks again, which a watch never does."""
        self.silent = set(self._open)

    def close(self):
        for connection in (self._listener, *self._open):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
            connection.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                server = socket.create_connection(self._target)
                self._open.add(client)
                for ends in ((client, server), (server, client)):
                    threading.Thread(target=self._copy, args=ends, daemon=True).start()

    def _copy(self, source, sink):
        with suppress(OSError):
            while chunk := source.recv(65536):
                self.silent.discard(source)
                if sink not in self.silent:
                    sink.sendall(chunk)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)
        self._open.discard(source)
        source.close()
