"""Times a13n's own observer: one round for each line on stdin, its seconds on stdout.

At the end it writes its output, with Wire's documented differences applied, to OUTPUT.

Usage: python -m bench.areas.observe.reference SOURCE_LINES OUTPUT
"""

import json
import sys
import time
import warnings
from pathlib import Path

from a13n_stream_protocol import HarnessAguiStreamObserver

from interop.adapters.a13n_items import item
from interop.observer.a13n_differences import DIFFERENCES

warnings.filterwarnings("ignore", "Unknown event kind")

# The peer starts from objects, as it does inside the harness, so reading the lines is free for it.
source_lines = [line for line in Path(sys.argv[1]).read_text().split("\n") if line]
items = [item(line) for line in source_lines]
lines: list[str] = []
for _ in sys.stdin:
    started = time.process_time()
    observer = HarnessAguiStreamObserver(retain_events=False)
    lines = [e.model_dump_json(by_alias=True) for source in items for e in observer.observe(source)]
    print(time.process_time() - started, flush=True)

events = [json.loads(line) for line in lines]
for apply in DIFFERENCES.values():
    apply(events, [json.loads(line) for line in source_lines])
Path(sys.argv[2]).write_text("\n".join(map(json.dumps, events)))
