"""A TLS front for a plain server on loopback. It relays bytes, so streams pass through."""

import selectors
import socket
import socketserver
import ssl
import threading
from contextlib import suppress

import trustme


class TlsProxy(socketserver.ThreadingTCPServer):
    """`with TlsProxy("127.0.0.1:5050", tmp_path) as proxy:` gives `proxy.url` and `.ca_file`."""

    daemon_threads = True

    def __init__(self, backend, folder, names=("127.0.0.1", "localhost")):
        super().__init__(("127.0.0.1", 0), _Relay)
        host, port = backend.split(":")
        self.backend = (host, int(port))
        self.url = f"https://127.0.0.1:{self.server_address[1]}"
        self.ca_file = str(folder / f"ca-{self.server_address[1]}.pem")
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.closing = threading.Event()
        authority = trustme.CA()
        authority.cert_pem.write_to_path(self.ca_file)
        authority.issue_cert(*names).configure_cert(self.context)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Relay(socketserver.BaseRequestHandler):
    def handle(self):
        with (
            suppress(OSError),
            self.server.context.wrap_socket(self.request, server_side=True) as client,
            socket.create_connection(self.server.backend) as backend,
            selectors.DefaultSelector() as selector,
        ):
            selector.register(client, selectors.EVENT_READ, backend)
            selector.register(backend, selectors.EVENT_READ, client)
            while not self.server.closing.is_set():
                for source, _ in selector.select(0.1):
                    # A TLS record is smaller than this, so no decrypted byte is left waiting.
                    if not (data := source.fileobj.recv(1 << 16)):
                        return
                    source.data.sendall(data)
