"""One gateway process of `teleflop serve`: `python -m teleflop.gateway DESCRIPTOR`."""

import socket
import sys

if __name__ == "__main__":
    # Imported here, because the gateway's helper processes import this module again.
    from teleflop.gateway.server import serve
    from teleflop.processes import configure_logging, exit_with_parent
    from teleflop.settings import Settings

    exit_with_parent()
    configure_logging()
    serve(Settings(), socket.socket(fileno=int(sys.argv[1])))
