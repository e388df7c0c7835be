"""Lets `python -m streamproc` stand for the command."""

import sys

from streamproc.cli.main import main

sys.exit(main())
