#!/usr/bin/env python
from autocontrol.cli import main

if __name__ == "__main__":
    main()
