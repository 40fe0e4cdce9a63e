"""Runs the `wire` binary on the shared producer cases and recordings."""

import json
import os
import subprocess
import unicodedata
import xml.etree.ElementTree as ET
from pathlib import Path

import jsonschema

SHARED = Path(os.environ["WIRE_SHARED"])
SARIF = jsonschema.Draft4Validator(json.loads(Path(os.environ["SARIF_SCHEMA"]).read_bytes()))


def wire(*args: str | Path, stdin: bytes = b"") -> tuple[int, bytes]:
    """Return the exit status and standard output."""
    command = [os.environ["WIRE"], *args]
    ran = subprocess.run(command, input=stdin, capture_output=True, timeout=60, check=False)
    return ran.returncode, ran.stdout


def sarif_results(*args: str | Path, stdin: bytes = b"") -> int:
    """Validate the SARIF report of a check, and count its results."""
    report = json.loads(wire("check", "--format", "sarif", *args, stdin=stdin)[1])
    SARIF.validate(report)
    return len(report["runs"][0]["results"])


def check_sarif_without_positions() -> None:
    """What is no stream gets a valid report too, and an invalid report would be noticed."""
    assert sarif_results("-") == sarif_results("-", stdin=b"<html>") == 1
    assert not SARIF.is_valid({"version": "2.1.0", "runs": [{"tool": {}}]})


def check_producer_cases() -> int:
    """Every format gives the expected verdict, and `fold` the expected text."""
    folder = SHARED / "agui/producer-cases"
    cases = json.loads((folder / "expected.json").read_text())
    for name, expected in cases.items():
        path, valid = folder / name, expected["valid"]
        status, output = wire("check", path, "--format", "json")
        report = json.loads(output)
        errors = [found for found in report["findings"] if found["severity"] == "error"]
        assert (status, report["valid"]) == (0 if valid else 1, valid), name
        assert valid or errors[0]["event"] == expected["event"], name

        junit = ET.fromstring(wire("check", path, "--format", "junit")[1])
        assert len(junit.findall(".//failure")) == len(errors), name
        assert sarif_results(path) == len(report["findings"]), name

        if "text" in expected:
            messages = json.loads(wire("fold", path)[1])["messages"]
            said = [it.get("content", "") for it in messages if it["role"] == "assistant"]
            assert "".join(said) == expected["text"], name
    return len(cases)


def check_recordings() -> int:
    """Harness lines render as the AG-UI that `observe` makes of them, with no control character."""
    folder = SHARED / "recordings"
    paths = [*folder.glob("axio/*.jsonl"), *folder.glob("a13n/*.source.jsonl")]
    compared = 0
    for path in paths:
        shown = wire("render", path)[1]
        controls = {it for it in shown.decode() if unicodedata.category(it) == "Cc"}
        assert shown and controls <= {"\n", "\t"}, path
        status, events = wire("observe", path)
        if status == 0:
            assert wire("render", "-", stdin=events)[1] == shown, path
            compared += 1
    return compared


if __name__ == "__main__":
    check_sarif_without_positions()
    counts = check_producer_cases(), check_recordings()
    assert all(counts), f"{SHARED} holds no cases"
    print("{} producer cases and {} recordings pass".format(*counts))
