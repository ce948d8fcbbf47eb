"""The command line. Each command imports its dependencies when it runs, so that `--help` is fast."""

import atexit
import gc
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from weedbench.backends.torch.allocator import retain_freed_memory
from weedbench.cli import benchmark, cache, data, deployment, listing, plugin, profile, reproduce, results, run, score
from weedbench.errors import WeedbenchError


class _ErrorReportingGroup(click.Group):
    """Prints the errors that users can fix without a traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (WeedbenchError, OSError) as error:
            raise click.ClickException(str(error)) from error


class _StderrHandler(logging.Handler):
    """Looks up `sys.stderr` for each record, since a progress bar replaces it to print above itself."""

    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr, flush=True)


@contextmanager
def _log_to_stderr() -> Iterator[None]:
    logger = logging.getLogger("weedbench")
    previous_level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(handler := _StderrHandler())
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(previous_level)


@click.group(
    cls=_ErrorReportingGroup,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    commands=[
        run.run,
        benchmark.benchmark,
        reproduce.reproduce,
        listing.list_components,
        profile.profile,
        profile.doctor,
        data.data,
        score.score,
        plugin.plugin,
        results.leaderboard,
        results.compare,
        results.report,
        deployment.predict,
        deployment.export,
        cache.cache,
    ],
)
@click.version_option(package_name="weedbench")
@click.pass_context
def main(context: click.Context) -> None:
    """Benchmark crop/weed recognition on motion-blurred field images.

    Start with: weedbench run --deblur wranet --seg unet
    """
    context.with_resource(_log_to_stderr())
    atexit.register(gc.freeze)  # at exit, Python would spend over a second collecting the objects of torch's modules
    if context.invoked_subcommand in ("run", "benchmark", "reproduce", "predict", "score"):
        retain_freed_memory()
