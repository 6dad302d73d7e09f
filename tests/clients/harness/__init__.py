"""What every black-box test needs: an origin, the server, and machines to run clients on."""

from .depsilo import Depsilo, Snippet, wait_for
from .machine import CommandError, Machine
from .origin import Document, Origin, Request, reserve_port
from .tools import installed

__all__ = [
    "CommandError",
    "Depsilo",
    "Document",
    "Machine",
    "Origin",
    "Request",
    "Snippet",
    "installed",
    "reserve_port",
    "wait_for",
]
