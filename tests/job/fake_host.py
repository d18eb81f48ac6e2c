"""Stands in for host.py, so that tests can make a reader or a runner do anything, a GPU's work included.

A script is Python that calls `case(name, code)`; the runner executes that code before it answers for the Case.
"""

import json
import os
import sys
from pathlib import Path

PREFIX = Path(__file__).parents[3]
EXAMPLE = (PREFIX / "example_fusion.json").read_text()
HOST = Path(sys.executable).name


def send(kind, /, **fields):
    os.write(3, json.dumps({"type": kind, **fields}).encode() + b"\n")


def log(event):
    """Gives the number of times that the event has now happened, in any process."""
    with open(PREFIX / "events", "a+") as events:
        events.write(event + "\n")
        events.seek(0)
        return events.read().splitlines().count(event)


class Refusal(Exception):
    pass


def fail(kind, message, **fields):
    send("failure", kind=kind, message=message, **fields)
    raise Refusal


def case(name="f", code="", op=None):
    source = json.loads(EXAMPLE)["source"]
    source["definition"]["name"] = name
    if op:
        source["definition"]["statements"][1]["op"] = op
    send("case", source={**source, "notes": [code] if code else []})


def read(path):
    log(f"read by {HOST}")
    send("progress", phase="import")
    send("script", text=Path(path).read_text())
    scope = {**globals(), "real_torch": "--real-torch" in sys.argv, "wants_torch": False, "omissions": [], "notes": []}
    exec(Path(path).read_text(), scope)
    send("done", **{key: scope[key] for key in ("wants_torch", "omissions", "notes")})


def answer(request):
    fusion = json.loads(EXAMPLE)
    fusion.update(name=request["source"]["definition"]["name"], source=request["source"])
    environment = {"arch": "sm_90"}
    timings, check = fusion.pop("timings"), fusion.pop("check")
    send("progress", phase="compile")
    send("partial", fusion=fusion, environment=environment)
    if request["action"] != "inspect" and not request["on_cpu"]:
        if not (PREFIX / "gpu").exists():
            fail(3, "there is no GPU")
        environment["device"] = (PREFIX / "gpu").read_text()
    if request["action"] != "inspect":
        fusion["check"] = check
    if request["action"] == "profile":
        fusion["timings"] = timings

    def slow_down(factor):
        timings["fuselens"]["samples_us"] = [sample * factor for sample in timings["fuselens"]["samples_us"]]

    for code in request["source"].get("notes", []):
        exec(code, {**globals(), **locals(), "is_timed": "timings" in fusion})
    send("partial", fusion=fusion, environment=environment)
    send("done")


def serve():
    for number, line in enumerate(open(3, closefd=False)):
        if number == 0:
            log(f"served by {HOST}")
        try:
            answer(json.loads(line))
        except Refusal:
            pass


try:
    if sys.argv[1] == "serve":
        serve()
    elif sys.argv[1] == "read":
        read(sys.argv[2])
    else:
        print(json.dumps(sys.argv[1:]))
        exec(Path(next(word for word in sys.argv[2:] if word.endswith(".py"))).read_text())
except Refusal:
    pass
