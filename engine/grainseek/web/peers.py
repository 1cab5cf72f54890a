"""Which user of this machine is at the other end of a connection. Linux alone can say."""

import socket
import struct
import sys

type Address = tuple[str, int]

# From linux/netlink.h, sock_diag.h and inet_diag.h
_SOCK_DIAG, _BY_FAMILY, _REQUEST, _LISTENING, _ANY = 4, 20, 1, 10, -1
_HEADER = struct.Struct("=IHH8x")  # length, kind, flags
_QUESTION = struct.Struct("=BB2xi")  # family, protocol, states
_SOCKET = struct.Struct("!HH16s16s4xq")  # its port and its peer's, their addresses, a cookie
_ANSWER = struct.Struct("=xB62xII")  # state, user, inode


def user_at(client: Address, server: Address) -> int | None:
    """The user id of whoever holds the client's socket, or None if that is not known.

    It takes some microseconds, so it is asked for every request: a port may change hands.
    """
    if sys.platform != "linux":
        return None
    try:
        family = socket.AF_INET6 if ":" in client[0] else socket.AF_INET
        source, target = socket.inet_pton(family, client[0]), socket.inet_pton(family, server[0])
        question = _QUESTION.pack(family, socket.IPPROTO_TCP, _ANY)
        question += _SOCKET.pack(client[1], server[1], source, target, _ANY)
        with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _SOCK_DIAG) as kernel:
            kernel.send(_HEADER.pack(_HEADER.size + len(question), _BY_FAMILY, _REQUEST) + question)
            reply = kernel.recv(1024, socket.MSG_DONTWAIT)
    except OSError, ValueError, struct.error:
        return None
    if _HEADER.unpack_from(reply)[1] != _BY_FAMILY:
        return None
    state, user, inode = _ANSWER.unpack_from(reply, _HEADER.size)
    # A closed socket has no inode, and passes for root's. A listener only shares the port.
    return user if inode and state != _LISTENING else None
