"""The HTTP gateway. It keeps no state of its own, and computes nothing."""
