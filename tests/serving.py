import os
import re
import subprocess
import sys
from contextlib import contextmanager


@contextmanager
def serving(*arguments, token=""):
    """A real `farz serve` on a free loopback port: its address and its process."""
    command = [sys.executable, "-m", "farz", "serve", *map(str, arguments), "--port", "0"]
    process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=os.environ | {"FARZ_TOKEN": token})
    try:
        yield next(address[0] for line in process.stderr if (address := re.search(r"http://\S+/", line))), process
    finally:
        process.kill()
        process.communicate()
