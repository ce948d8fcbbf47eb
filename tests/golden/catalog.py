"""All golden entries."""

from tests.golden import components, networks, patches, pipelines


def list_entries():
    return [*components.list_entries(), *networks.list_entries(), *patches.list_entries(), *pipelines.list_entries()]
