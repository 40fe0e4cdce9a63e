"""Holds `wire observe` to a13n's own observer. Run it as a module, from the checkout's root.

It compares the stored recordings, and then new runs of the real harness that were written by
examples/python/a13n_lines.py.
"""

import asyncio
import contextlib
import copy
import importlib
import io
import json
import os
import re
import subprocess
import sys
import tempfile
import unittest
from collections import defaultdict
from pathlib import Path

from a13n_lines import to_line
from a13n_stream_protocol import CustomEventAssembler

from .a13n_differences import DIFFERENCES, Json

RECORDINGS = Path(os.environ["WIRE_SHARED"]) / "recordings"


def parse(text: str) -> list[Json]:
    return [json.loads(line) for line in text.split("\n") if line]


def read(path: Path) -> list[Json]:
    return parse(path.read_bytes().decode())


def observe(*args: str | Path, stdin: str = "") -> tuple[int, list[Json], str]:
    # The reference observer sends hidden context.
    command = [os.environ["WIRE"], "observe", "--send-hidden-events", *map(str, args)]
    ran = subprocess.run(command, input=stdin.encode(), capture_output=True, check=False)
    return ran.returncode, parse(ran.stdout.decode()), ran.stderr.decode()


def documented_differences() -> dict[str, set[str]]:
    """The recordings that docs/a13n.md lists for each difference."""
    section = Path("docs/a13n.md").read_text().partition("## Differences")[2].partition("\n## ")[0]
    rows = re.findall(r"^\| `([a-z-]+)` \|.*\| (.*) \|$", section, re.MULTILINE)
    return {name: set(re.findall(r"[a-z-]+", recordings)) for name, recordings in rows}


class Parity(unittest.TestCase):
    maxDiff = 3000

    def compare_folder(self, folder: Path) -> dict[str, set[str]]:
        """Returns the recordings in which each difference occurs."""
        found: dict[str, set[str]] = defaultdict(set)
        sources = sorted(folder.glob("*.source.jsonl"))
        self.assertGreaterEqual(len(sources), 47)
        for path in sources:
            name = path.name.removesuffix(".source.jsonl")
            source, expected = read(path), read(folder / f"{name}.agui.jsonl")
            for difference, apply in DIFFERENCES.items():
                before = copy.deepcopy(expected)
                apply(expected, source)
                if expected != before:
                    found[difference].add(name)
            with self.subTest(name):
                status, events, stderr = observe(path)
                if name in found["no-ending"]:
                    refusal = folder / f"{name}.error.txt"
                    line = refusal.read_text().split()[0] if refusal.exists() else len(source)
                    self.assertEqual(status, 1)
                    self.assertIn(f": line {line}: ", stderr)
                    # What the run had used by then is known only to Wire.
                    events[-1].pop("usage", None)
                else:
                    self.assertEqual((status, stderr), (0, ""))
                for ours, theirs in zip(events, expected, strict=False):
                    self.assertEqual(ours, theirs)
                self.assertEqual(len(events), len(expected))
        return found

    def test_recordings_differ_exactly_as_documented(self) -> None:
        found = self.compare_folder(RECORDINGS / "a13n")
        most = {name: {"most"} if len(cases) > 23 else cases for name, cases in found.items()}
        self.assertEqual(most, documented_differences())

    def test_the_exporter_on_new_runs(self) -> None:
        sys.path.append(str(RECORDINGS))
        sys.dont_write_bytecode = True
        recorder = importlib.import_module("record_a13n")
        vars(recorder)["source_line"] = to_line
        with tempfile.TemporaryDirectory() as folder:
            with contextlib.redirect_stdout(io.StringIO()):
                asyncio.run(recorder.record(Path(folder), "exporter", recorder.SCENARIOS))
            self.compare_folder(Path(folder))

    def test_the_python_assembler_reads_our_frames(self) -> None:
        data = {"text": 'é潮🙂"\\\n\u2028' * 30_000, "rate": 1e-7}
        line = json.dumps({"version": 1, "type": "Large", "data": data})
        _, events, _ = observe("-", stdin=f"{line}\n{line}\n")
        frames = [event for event in events if event["type"] == "CUSTOM"]
        self.assertGreater(len(frames), 100)
        assembler = CustomEventAssembler()
        whole = [event for frame in frames if (event := assembler.accept(frame))]
        self.assertEqual([(e["name"], e["value"]) for e in whole], [("axio.Large", data)] * 2)
        self.assertFalse(assembler.gap)


if __name__ == "__main__":
    unittest.main()
