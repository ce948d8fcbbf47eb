"""weedbench cache list, and weedbench cache prune"""

import click

from weedbench.cli import common


@click.group()
def cache() -> None:
    """List or prune cached stages."""


@cache.command("list")
@common.cache_option
@common.json_option
def list_entries(cache: str | None, as_json: bool) -> None:
    """Show each cached stage. The directory of a training stage contains its weights.safetensors."""
    from weedbench.cache import maintenance
    from weedbench.cache.store import get_cache_directory

    rows = maintenance.list_entries(get_cache_directory(cache))
    common.print_rows(rows, as_json)
    if not as_json:
        click.echo(f"{len(rows)} entries, {sum(row['mib'] for row in rows):,.0f} MiB, in {get_cache_directory(cache)}")


@cache.command("prune")
@click.option("--older-than", type=click.FloatRange(0), metavar="DAYS", help="Only entries unused for at least DAYS.")
@click.option("--stage", multiple=True, metavar="NAME", help="Only this stage, such as blur or restore.")
@click.option("--all", "prune_all", is_flag=True, help="Every entry.")
@common.cache_option
@common.json_option
def prune_entries(
    older_than: float | None, stage: tuple[str, ...], prune_all: bool, cache: str | None, as_json: bool
) -> None:
    """Remove cached stages. Results, downloads and weights that exist only in the cache are kept."""
    from weedbench.cache import maintenance
    from weedbench.cache.store import get_cache_directory

    if older_than is None and not stage and not prune_all:
        raise click.UsageError("specify the entries to remove: --older-than DAYS, --stage NAME or --all")
    removed = maintenance.prune_entries(get_cache_directory(cache), older_than or 0, stage)
    if as_json:
        common.print_json(removed)
    else:
        click.echo(f"Removed {len(removed)} entries, {sum(row['mib'] for row in removed):,.0f} MiB.")
