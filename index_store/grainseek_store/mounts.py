"""Telling a network file system, on which LMDB's locks protect nothing."""

import os
import re
from pathlib import Path

TABLE = Path("/proc/self/mounts")

_NETWORK = re.compile(
    r"nfs4?|cifs|smb3|smbfs|afs|ceph|lustre|gpfs|beegfs|wekafs|panfs|ocfs2|gfs2|davfs"
    r"|fuse\.(sshfs|glusterfs|ceph-fuse|rclone|s3fs|gcsfuse|juicefs|gvfsd-fuse|mfs|blobfuse2?)"
)


def network_type(path: Path) -> str | None:
    """The kind of network file system that a path lies on, or would; None if it is local."""
    try:
        lines = TABLE.read_bytes().splitlines()
    except OSError:
        return None
    below, deepest, kind = os.path.join(os.path.realpath(os.fsencode(path)), b""), 0, ""
    for line in lines:
        _, escaped, name, *_ = line.split(b" ")
        point = re.sub(rb"\\([0-7]{3})", lambda octal: bytes([int(octal[1], 8)]), escaped)
        if len(point) >= deepest and below.startswith(os.path.join(point, b"")):
            deepest, kind = len(point), os.fsdecode(name)
    return kind if _NETWORK.fullmatch(kind) else None
