"""fakeredis behind a port, so that the Redis store is tested where no server is installed."""

import io
import sys

from fakeredis import TcpFakeServer


class WithoutScriptFlags(io.BufferedReader):
    """fakeredis takes a script's first line for Lua. A comment of the same length keeps the protocol's counts right."""

    def readline(self):
        line = super().readline()
        return b"--" + line[2:] if line.startswith(b"#!lua") else line


if __name__ == "__main__":
    server = TcpFakeServer(("127.0.0.1", int(sys.argv[1])))

    class Handler(server.RequestHandlerClass):
        disable_nagle_algorithm = True

        def setup(self):
            super().setup()
            self.rfile = WithoutScriptFlags(self.rfile.detach())

    server.RequestHandlerClass = Handler
    server.serve_forever()
