"""One gateway process of `teleflop serve`: `python -m teleflop.gateway CHANNEL REACH`.

Its connections come over the descriptor CHANNEL. REACH is `loopback` or `exposed`.
"""

import socket
import sys

from teleflop.processes import configure_logging, exit_with_parent, starting_up

if __name__ == "__main__":
    exit_with_parent()
    configure_logging()
    with starting_up():
        from teleflop.gateway.server import serve
        from teleflop.settings import Settings
    channel = socket.socket(fileno=int(sys.argv[1]))
    serve(Settings(), channel, is_exposed=sys.argv[2] != "loopback")
