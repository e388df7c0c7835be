"""`TINY_LOG LOG REPEATS` prints the CPU seconds of each replay of LOG, after TINY_LOG has loaded all the code."""

import sys
import time

from streamproc.cli.main import main


def replay(log: str) -> float:
    start = time.process_time()
    if status := main(["replay", log, "--out", f"{log}.records.jsonl"]):
        sys.exit(status)
    return time.process_time() - start


if __name__ == "__main__":
    replay(sys.argv[1])
    print([replay(sys.argv[2]) for _ in range(int(sys.argv[3]))])
