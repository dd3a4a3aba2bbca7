"""How a peer answers interpreters.cpp, which starts it and times its replies.

It first writes a line with its versions. Each request is a line: "prepare JOB COUNT" followed by
that many matrices, "run" or "answer". A matrix is the line "ROWS COLUMNS" and then its doubles, row
by row. Each reply starts with a line, which is "ok" or an error message.
"""

import sys
from collections.abc import Callable
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Pass = Callable[[], Array]


def read_matrix(source: BinaryIO) -> Array:
    rows, columns = map(int, source.readline().split())
    return np.frombuffer(source.read(8 * rows * columns)).reshape(rows, columns).copy()


def serve(versions: str, jobs: dict[str, Callable[..., Pass]]) -> None:
    source, sink = sys.stdin.buffer, sys.stdout.buffer
    sink.write(f"{versions}\n".encode())
    sink.flush()
    answer: Array = np.empty(0)
    one_pass: Pass = answer.copy
    for line in source:
        reply = b"ok\n"
        try:
            match line.decode().split():
                case ["prepare", job, count]:
                    matrices = [read_matrix(source) for _ in range(int(count))]
                    one_pass = jobs[job](*matrices)
                case ["run"]:
                    answer = one_pass()
                case ["answer"]:
                    reply += f"{answer.size}\n".encode() + answer.tobytes()
        except (ValueError, MemoryError) as error:
            reply = f"{error!r}\n".encode()
        sink.write(reply)
        sink.flush()
