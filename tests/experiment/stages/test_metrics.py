from dataclasses import replace

import pandas as pd
import pytest

pytestmark = pytest.mark.slow


def test_run_without_model_compares_image_quality_with_blurred_baseline(run):
    table = run(deblur="unsharp")
    assert list(table.deblurrer) == ["none", "unsharp"]
    assert table.psnr[1] > table.psnr[0]


@pytest.mark.network
def test_lpips_is_added_to_recorded_rows(run, tmp_path, download_weights):
    download_weights("vgg16.tv_in1k")
    run(deblur="unsharp")
    table = run(deblur="unsharp", lpips=True)
    assert set(run.stage_names) == {"metric"}
    assert (table.lpips > 0).all()
    (table_path,) = (tmp_path / "out").glob("*.csv")
    assert sorted(pd.read_csv(table_path).run) == sorted(table.run)


def test_image_quality_is_independent_of_thread_count(run, tmp_path):
    run(deblur="none")
    stage = next(stage for stage in run.stages if stage.name == "quality")
    results = []
    for thread_count in (1, 2):
        stage.context.hardware = replace(stage.context.hardware, threads=thread_count)
        results.append(stage.compute_result(tmp_path))
    assert results[0] == results[1]
    assert len({statistics["mse"] for statistics in results[0].values()}) > 1
