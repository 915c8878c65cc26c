"""Run the command as `python -m autocontrol`, as the Windows zip does."""

import sys

from autocontrol.cli import main

if __name__ == "__main__":
    sys.argv[0] = "autocontrol"  # Its name in help and errors.
    main()
