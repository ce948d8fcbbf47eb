"""Regenerate the stored values: python -m tests.golden [PATTERN ...]"""

import os
import tempfile
from fnmatch import fnmatchcase
from importlib.util import find_spec
from pathlib import Path

import click

from tests.golden.catalog import list_entries
from tests.golden.store import GoldenError, compute_update, read_entries, write_entries


@click.command()
@click.argument("patterns", nargs=-1)
def regenerate_entries(patterns):
    """Regenerate the entries whose names match PATTERNS, such as 'blurs/*'; by default, all.

    Changed values are stored only if one of the entry's revisions was raised.
    """
    entries = {entry.name: entry for entry in list_entries()}
    stored = read_entries()
    names = [name for name in entries | stored if any(fnmatchcase(name, pattern) for pattern in patterns or ["*"])]
    if not names:
        raise click.UsageError(f"no entry name matches {' '.join(patterns)}")
    errors = []
    with tempfile.TemporaryDirectory() as directory:
        os.environ["WEEDBENCH_CACHE"] = directory
        for name in names:
            entry = entries.get(name)
            if entry is None:
                write_entries({key: value for key, value in read_entries().items() if key != name})
                click.echo(f"removed {name}")
                continue
            if entry.required_module and not find_spec(entry.required_module):
                click.echo(f"skipped {name}: {entry.required_module} is not installed")
                continue
            try:
                update = compute_update(entry, stored.get(name), Path(directory))
            except GoldenError as error:
                errors.append(str(error))
                continue
            if update != stored.get(name):
                write_entries(read_entries() | {name: update})
                click.echo(f"updated {name}")
    if errors:
        raise click.ClickException("\n\n".join(errors))


if __name__ == "__main__":
    regenerate_entries()
