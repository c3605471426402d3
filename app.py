"""Start the web page and the HTTP API; the same as `whisperapp serve`."""

import sys

from whisperapp.cli import main

if __name__ == "__main__":
    sys.exit(main(["serve", *sys.argv[1:]]))
