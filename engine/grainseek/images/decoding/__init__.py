"""From files, bytes and arrays to samples."""
