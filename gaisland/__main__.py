"""Starts the command, even where the user's folder is first on the path, as in a Ray job."""

import importlib
import sys
from pathlib import Path


def main() -> None:
    # That folder may hold its own `cli`, `migration` or `islands`.
    sys.path.insert(0, str(Path(__file__).parents[1]))
    command, *_ = map(importlib.import_module, ["cli", "migration", "islands"])
    del sys.path[0]
    command.main(prog_name="gaisland")


if __name__ == "__main__":
    main()
