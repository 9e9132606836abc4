"""The sample configs, for those who have no checkout."""

import shutil
from pathlib import Path

from gaisland import folder
from islands.core.errors import InputError


def copy_samples(target: Path) -> list[Path]:
    """Copy the samples into a new folder, and return the configs among them."""
    if target.exists():
        raise InputError(f"{target} already exists; name a new folder")
    package = Path(__file__).parent
    # A wheel holds them inside the package; a checkout, beside it.
    source = next(
        path for path in (package / "configs", package.parent / "configs") if path.is_dir()
    )
    with folder.writing_to(target):
        target.mkdir(parents=True)
        for file in source.glob("*.*"):
            # The permissions are not copied, since they may be read-only.
            shutil.copyfile(file, target / file.name)
    return sorted(target.glob("*.yaml"))
