"""The docs' tables of the benchmark's entries."""

from markdown_tables import format_difference, format_table
from weedbench.results.benchmark import PIPELINE_TRACK
from weedbench.results.benchmark_columns import flatten_entries
from weedbench.results.benchmark_table import BenchmarkTable
from weedbench.results.entry_comparison import OVERALL, compare_entries
from weedbench.results.formatting import format_cell

CPU_HARDWARE = "(family 25 model 1), 2 CPU threads"
GPU_HARDWARE = "NVIDIA H200"
DATASET_HEADINGS = "CWFID|Peanut|Sorghum, real blur"
# The labels of an entry and of its baseline, by the heading of their comparison.
DEBLURRER_COMPARISONS = {name: (name, "none") for name in ("nafnet", "mimo-unet", "wranet", "unsharp")}
PIPELINE_COMPARISONS = {
    "NAFNet before SteadyNet, trained apart": ("nafnet + steadynet", "steadynet"),
    "The same, trained jointly": ("nafnet + steadynet, restored-trained, joint", "steadynet"),
}


def format_ranking_table(table: BenchmarkTable) -> str:
    """List the ranked entries of the pipeline track."""
    gpu_latency = f"latency_ms@{table.find_hardware_profile(GPU_HARDWARE)}"
    columns = ["rank", "name", "n", "miou", "interval_low", *table.conditions, "macs", "latency_ms", gpu_latency]
    rows = [
        [format_cell(row, column) for column in columns]
        for row in flatten_entries(table, CPU_HARDWARE)
        if row["rank"] and row["track"] == PIPELINE_TRACK
    ]
    return format_table(f"Rank|Entry|Seeds|mIoU|95% interval|{DATASET_HEADINGS}|GMACs|CPU ms|GPU ms", rows, 2)


def format_dataset_gain_table(table: BenchmarkTable, comparisons: dict[str, tuple[str, str]]) -> str:
    rows = []
    for heading, labels in comparisons.items():
        gains = format_gains(table, *labels)
        rows.append([heading, *(gains[scope] for scope in (*table.conditions, OVERALL))])
    return format_table(f"Gain of|{DATASET_HEADINGS}|All", rows)


def format_condition_gain_table(table: BenchmarkTable) -> str:
    """Compare NAFNet with no deblurrer in each condition of synthetic blur."""
    gains = format_gains(table, *DEBLURRER_COMPARISONS["nafnet"])
    rows = [[name, gains[f"cwfid/{name}"], gains[f"peanut/{name}"]] for name in table.conditions["cwfid"]]
    return format_table("Gain of nafnet under|CWFID|Peanut", rows)


def format_gains(table: BenchmarkTable, label: str, baseline_label: str) -> dict[str, str]:
    """Format the paired difference of two entries in each scope, such as `cwfid` or `cwfid/wind`."""
    rows = compare_entries(table, table.find_entry(label), table.find_entry(baseline_label))
    return {row["conditions"]: format_difference(row["difference"], row["low"], row["high"]) for row in rows}
