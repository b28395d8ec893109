"""Small dumps whose totals are known, quick enough to make by the thousand."""

import ctypes
import hashlib
import time

from reading.dump import HEADER, LAST, SIGNATURE, chunk_of, field, message

SAMPLE_NS = 10**7
_ZSTD = ctypes.CDLL("libzstd.so.1")
_ZSTD.ZSTD_createCCtx.restype = ctypes.c_void_p
_CHECKSUM_FLAG = 201


def compress(content):
    context = ctypes.c_void_p(_ZSTD.ZSTD_createCCtx())
    _ZSTD.ZSTD_CCtx_setParameter(context, _CHECKSUM_FLAG, 1)
    packed = ctypes.create_string_buffer(len(content) + 1024)
    room, length = ctypes.c_size_t(len(packed)), ctypes.c_size_t(len(content))
    size = _ZSTD.ZSTD_compress2(context, packed, room, content, length)
    _ZSTD.ZSTD_freeCCtx(context)
    return packed.raw[:size]


def make_dump(process, samples=3, binary=b"", event="cpu", seconds=1.0, start=None):
    """`samples` of 10 ms each in `process`, which runs the file with the content `binary`."""
    host = message("as-it-calls-itself", "6.1.0", b"", "x86_64", "Some CPU", 2)
    start_ns = time.time_ns() if start is None else int(start * 1e9)
    rate = message(event, "nanoseconds" if event == "cpu" else "count", "", 100)
    header = field(1, message(host, start_ns, "the whole machine", rate))
    file = (0, "/bin/app", b"", binary and hashlib.sha256(binary).digest(), len(binary))
    body = chunk_of(file, [(7, process.encode(), 0, [0x1000 + i]) for i in range(samples)])
    totals = field(9, message(int(seconds * 1e9), b""))
    return SIGNATURE + b"\1\0\0\0" + compress(header + body.removeprefix(HEADER) + totals + LAST)
