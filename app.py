"""The web page. Run as a script, this is `whisperapp serve`; imported, it gives the Gradio app as `demo`."""

import sys

if __name__ == "__main__":
    from whisperapp.cli import main

    sys.exit(main(["serve", *sys.argv[1:]]))

from whisperapp.web.page import create_demo

demo = create_demo()
