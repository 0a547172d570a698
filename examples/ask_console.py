#!/usr/bin/env python3
"""Asks a running `spawngate console` for a model and level. See docs/protocol.md."""
import json
import os
import socket
import sys

MODELS = [
    {"provider": "lab", "id": "small", "thinking": ["off", "low"], "cost": {"input": 1, "output": 5}},
    {"provider": "lab", "id": "big", "thinking": ["low", "high"], "cost": {"input": 5, "output": 25}},
]

state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
folder = os.environ.get("SPAWNGATE_HOME") or f"{state}/spawngate"
request = {"description": "find the auth handlers", "host": "python", "project": os.getcwd(), "catalogue": {"models": MODELS}}

with socket.socket(socket.AF_UNIX) as console:
    console.connect(os.environ.get("SPAWNGATE_CONSOLE") or f"{folder}/console.sock")
    console.sendall(json.dumps({"version": 1, "ask": request}).encode() + b"\n")
    reply = json.loads(console.makefile().readline() or '{"type": "refused", "message": "the console closed"}')

if reply["type"] != "chosen":
    sys.exit(reply.get("message", "cancelled"))
# The answer is a claim. Start nothing that you did not offer.
if not any(f"{m['provider']}/{m['id']}" == reply["model"] and reply["thinking"] in m["thinking"] for m in MODELS):
    sys.exit("the answer was not on offer")
print("start the child on", reply["model"], reply["thinking"])
