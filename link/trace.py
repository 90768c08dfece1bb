#!/usr/bin/env python3
"""Writes start.ld again, from the functions that a release build runs as it starts. It needs valgrind and nm.

    cargo build --release && link/trace.py target/release/shuvarie
"""

import collections
import http.server
import os
import pty
import re
import select
import shutil
import subprocess
import sys
import tempfile
import termios
import threading
from pathlib import Path

HERE = Path(__file__).resolve().parent
SESSION = HERE.parent / "tests/formats/released/0.7.0/snapshot.json"
REPLY = b'data: {"choices":[{"index":0,"delta":{"content":"# Done\\n\\n- **so** `far`"},"finish_reason":"stop"}]}\n\n'
# A generic function has one name for all its types. Moving more than this of code that does not run would cost more
# than it saves.
MOST_IDLE_BYTES = 32 << 10
SCRIPT = """/* Written by trace.py. A name that is out of date matches nothing, and does no harm. */
SECTIONS {{
  .text.start : {{
    /* `list`. */
    *(
{listing}
    )
    /* What the first frame adds. */
    *(
{opening}
    )
    /* What a turn adds. */
    *(
{turn}
    )
    /* Any other query needs more of SQLite. */
    *sqlite3.o(.text .text.*)
  }}
}} INSERT BEFORE .text;
"""


class Model(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        self.wfile.write(REPLY + b"data: [DONE]\n\n")

    def log_message(self, *_):
        pass


def connect(home):
    server = http.server.HTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    provider = f'kind "openai-compat"; base-url "http://127.0.0.1:{server.server_port}/v1"'
    (home / "connections.kdl").write_text(f'providers {{ provider id="local" {{ {provider} }} }}')
    (home / "config.kdl").write_text('models { model "any" { context-window 128000 } }')


def open_and_quit(command, **place):
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (40, 120))
    program = subprocess.Popen(command, stdin=terminal, stdout=terminal, stderr=terminal, start_new_session=True, **place)
    drawn = b""
    while b"Done" not in drawn:
        if not select.select([screen], [], [], 60)[0]:
            program.kill()
            sys.exit(f"the interface did not show the session: {drawn}")
        drawn += os.read(screen, 1 << 16)
    program.terminate()
    program.wait(timeout=60)


def take_traced(home):
    """The functions that have run since the last call."""
    names = set()
    for profile in home.glob("callgrind.out.*"):
        names.update(re.findall(r"^fn=([^'\n]+)", profile.read_text(), re.MULTILINE))
        profile.unlink()
    return names


def trace(program, home):
    place = {"cwd": home, "env": {"HOME": str(home), "SHUVARIE_HOME": str(home), "TERM": "xterm-256color"}}
    quietly = {"stdin": subprocess.DEVNULL, "capture_output": True, "check": True, **place}
    traced = [shutil.which("valgrind"), "-q", "--tool=callgrind", "--demangle=no", "--compress-strings=no", program]
    connect(home)
    subprocess.run([program, "import", SESSION], **quietly)
    subprocess.run([program, "-c", "run", "-m", "local/any", "Begin"], **quietly)
    subprocess.run([*traced, "-c", "run", "Go on"], **quietly)
    turn = take_traced(home)
    subprocess.run([*traced, "list"], **quietly)
    listing = take_traced(home)
    open_and_quit([*traced, "-c"], **place)
    return {"listing": listing, "opening": take_traced(home), "turn": turn}


def section(symbol):
    """Leaves out the hashes, which change with every build."""
    name = re.sub(r"17h[0-9a-f]{16}E.*", "17h*", symbol)
    return ".text." + re.sub(r"Cs[0-9A-Za-z]{8,11}_", "Cs*_", name)


def sizes_of_functions(program):
    symbols = subprocess.run(["nm", "--print-size", program], capture_output=True, text=True, check=True).stdout
    return [(symbol, int(size, 16)) for size, symbol in re.findall(r"^\w+ (\w+) [tT] (\S+)$", symbols, re.MULTILINE)]


def worth_moving(functions, running):
    """The sections of the program's own functions among `running`."""
    sections = set()
    idle = collections.Counter()
    for symbol, size in functions:
        if symbol in running:
            sections.add(section(symbol))
        else:
            idle[section(symbol)] += size
    return {name for name in sections if idle[name] <= MOST_IDLE_BYTES}


def main():
    program = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch:
        traces = trace(program, Path(scratch))
    functions = sizes_of_functions(program)
    running, placed, parts = set(), set(), {}
    for part, traced in traces.items():
        running |= traced
        added = worth_moving(functions, running) - placed
        placed |= added
        parts[part] = "\n".join(f"      {name}" for name in sorted(added))
    (HERE / "start.ld").write_text(SCRIPT.format(**parts))


main()
