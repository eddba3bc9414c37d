"""The benchmark code on tiny inputs. Nothing here depends on how long a call takes."""

import importlib
import json
import re
import subprocess
import sys

import numpy as np
import pytest

import ctcx
import harness
import publish
import run
import shapes
import summary
import tables
from sections import gpu, head

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the benchmarks need Linux")

SMOKE = harness.Settings("cpu", ("torch",), rounds=1, memory_cap=8 * 10**9, smoke=True)


def test_one_command_saves_results_and_writes_their_tables(tmp_path):
    pytest.importorskip("torch")
    command = [sys.executable, run.__file__, "--smoke", "--output", tmp_path]
    subprocess.run([*command, "speed", "footprint", "hour", "--frameworks", "torch"], check=True)

    records = json.loads((tmp_path / "speed.json").read_text())["results"]
    page = (tmp_path / "README.md").read_text(encoding="utf-8")
    own, ours = (
        tables.figure(records, "seconds", inputs="chars", contender=c) for c in ("own", "ours")
    )
    assert re.search(rf"\| chars +\| {tables.ms(own)} +\| {tables.ms(ours)} ", page)
    speed_up = tables.number(own / ours, "x")
    assert re.search(rf"\| chars +\| {speed_up} ", page)
    assert not re.search(r"\b(targets?|met)\b", page)

    saved = publish.load(publish.RESULTS) | publish.load(tmp_path)  # with torch as the only peer
    assert re.search(rf"15 s utterances .*\| {speed_up} ", summary.for_manual(saved)["speed"])

    (tmp_path / "README.md").unlink()
    subprocess.run([*command, "--redraw"], check=True)
    assert (tmp_path / "README.md").read_text(encoding="utf-8") == page


def test_the_pages_show_the_saved_results():
    """If this fails, run `benchmarks/run.py --redraw`."""
    pytest.importorskip("torch")
    saved = publish.load(publish.RESULTS)
    assert saved.keys() >= set(run.SECTIONS["cpu"])
    for page, parts in (publish.SUMMARIES | {publish.TABLES_PAGE: publish.all_tables}).items():
        assert publish.filled(page, parts(saved)) == page.read_text(encoding="utf-8")


def test_the_chart_is_drawn_from_the_saved_results(tmp_path):
    pytest.importorskip("matplotlib")
    import chart

    saved = publish.load(publish.RESULTS)
    chart.draw(saved["speed"].results, saved["footprint"].results, "", tmp_path / "chart.png")
    assert (tmp_path / "chart.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("framework", tables.PEERS)
def test_every_contender_runs_and_the_peer_computes_the_same_gradient(framework):
    """In this process, on ragged input, so that a wrong layout or length would show."""
    pytest.importorskip(framework)
    pytest.importorskip("optax" if framework == "jax" else framework)
    from contenders.numpy import exact_gradient
    from sections.dropins import DROPINS

    batch, module = shapes.speech_batch(), importlib.import_module(f"contenders.{framework}")
    contenders = module.Contenders(batch, harness.Trial(framework, "speech"), "cpu")
    for step in (contenders.ours(), contenders.own()):
        np.testing.assert_allclose(step.gradient(step.run()), exact_gradient(batch), atol=1e-4)

    contenders = module.Contenders(batch, harness.Trial(framework, "speech", gradient=False), "cpu")
    for used_in, name, *pair in DROPINS:
        if used_in == framework and "keras" not in name:  # a process has only one Keras backend
            for contender in pair:
                assert np.isfinite(float(getattr(contenders, contender)().run()))


@pytest.mark.parametrize("framework", tables.PEERS)
def test_the_contenders_for_an_output_layer_agree(framework):
    pytest.importorskip("optax" if framework == "jax" else framework)
    batch = shapes.random_head(shapes.HEAD_SHAPES["tiny head"])
    module = importlib.import_module(f"contenders.{framework}")
    contenders = module.Contenders(batch, harness.Trial(framework, "tiny head"), "cpu")
    assert contenders.head_products().run()[1].shape == batch.weight.shape
    found = [getattr(contenders, name)().run() for name in head.LAYERS.values()]
    own, unfused, fused = (np.asarray((x if framework == "torch" else x[1])[2]) for x in found)
    np.testing.assert_allclose(fused, unfused, atol=1e-4)
    if framework == "tensorflow":  # its own loss has the blank last
        swap = [-1, *range(1, len(own) - 1), 0]
        contenders.batch = batch._replace(weight=batch.weight[swap])
        own = np.asarray(contenders.head_own().run()[1][2])[swap]
    np.testing.assert_allclose(own, fused, atol=1e-3)


@pytest.mark.thorough
def test_the_gpu_section_runs_on_the_cpu_too_and_keeps_its_targets_out_of_the_page(tmp_path):
    pytest.importorskip("torch")
    command = [sys.executable, run.__file__, "gpu", "--smoke", "--frameworks", "torch"]
    console = subprocess.check_output([*command, "--output", tmp_path], text=True)
    results = json.loads((tmp_path / "gpu.json").read_text())["results"]
    heads = [r for r in results["times"] if r["inputs"] in head.INPUTS]
    assert {(r["contender"], r["dtype"]) for r in heads} == {
        (contender, "bfloat16") for contender in head.COLUMNS.values()
    }
    for records in ([r for r in records if r not in heads] for records in results.values()):
        contenders = {record["contender"] for record in records}
        assert contenders == {"ours", "own", "usual_dropin", "usual_own", "copy_into_used"}
        assert {(r["inputs"], r["dtype"]) for r in records} == set(gpu.ROWS)
    assert all(record["launches"] >= 1 for record in results["profiles"])
    assert 0 < max(record.get("error", 0) for record in results["profiles"]) < 1e-3

    page = (tmp_path / "README.md").read_text(encoding="utf-8").partition("## GPU")[2]
    for table in gpu.tables(results).values():
        assert "mandarin 5,001" in table or "32,000 classes" in table
        assert table in page
    assert "≥ 5x" in console
    assert "target" not in page


def test_the_gpu_tables_take_any_part_of_the_results():
    seconds = {("torch", "own"): 9, ("torch", "cudnn"): 8, ("torch", "ours"): 2, ("jax", "own"): 20}
    times = [
        dict(framework=f, contender=c, seconds=s / 1e6, inputs="chars", dtype="float32")
        for (f, c), s in seconds.items()
    ]
    kernel = "void ctcx::cuda::(anonymous namespace)::rows<float, 4>(ctcx::Problem)"
    profile = times[2] | dict(launches=3, longest={kernel: 1e-6, "Memcpy HtoD (Pinned)": 2e-6})
    results = {"times": times, "profiles": [profile]}
    assert re.search(r"chars +\| 9.00 +\| 8.00 .* 4.00x", gpu.tables(results)["gpu"])
    parts = publish.all_tables({"gpu": summary.Saved("a GPU", results)})
    assert parts["gpu"] in publish.filled(publish.TABLES_PAGE, parts)
    notes = gpu.notes(results)
    assert re.search(r"chars: speed-up +\| 4.00x +\| ≥ 5x: NOT met", notes["targets"])
    assert "rows 1.00, HtoD 2.00" in notes["ctcx in torch"]


def test_the_usual_call_of_the_dropin_computes_what_torch_s_does():
    pytest.importorskip("torch")
    from contenders.torch import Contenders

    contenders = Contenders(shapes.speech_batch(), harness.Trial("torch", "speech"), "cpu")
    (ours,), (own,) = contenders.usual_dropin().run(), contenders.usual_own().run()
    np.testing.assert_allclose(ours, own, atol=1e-6)


def test_jax_s_profile_holds_the_calls_of_the_core():
    pytest.importorskip("jax")
    from contenders.jax import Contenders

    step = Contenders(shapes.speech_batch(), harness.Trial("jax", "speech"), "cpu").ours()
    step.run()
    assert sum("ctcx" in name or "custom" in name for name, _ in step.kernels(step.run)) == 2


def test_a_trial_that_fails_or_comes_too_late_loses_no_other():
    trials = [harness.Trial("numpy", "tiny", (name,)) for name in ("ours", "absent", "align")]
    found = []
    with pytest.raises(ChildProcessError, match="no attribute 'absent'"):
        found.extend(harness.each_trial("times", trials, SMOKE))
    assert [record["contender"] for (record,) in found] == ["ours", "align"]
    with pytest.raises(ChildProcessError, match="ran out of time"):
        harness.measure("times", trials[:1], SMOKE._replace(deadline=1, rounds=10**9))


def test_the_memory_cap_stops_a_worker():
    settings = SMOKE._replace(smoke=False, memory_cap=150 * 10**6)
    with pytest.raises(ChildProcessError, match="MemoryError"):
        harness.measure("times", [harness.Trial("numpy", "mandarin", ("ours",))], settings)


def test_peak_memory_counts_the_gradient():
    trial = harness.Trial("numpy", "bpe", ("ours",))
    (record,) = harness.measure("footprints", [trial], SMOKE._replace(smoke=False))
    gradient = 4 * np.prod(shapes.SHAPES["bpe"][:3])
    assert gradient <= record["peak_bytes"] < 1.5 * gradient


def test_the_fastest_peer_is_held_against_ctcx_in_its_own_rounds():
    seconds = {("torch", "own"): 9, ("torch", "ours"): 0.1, ("jax", "own"): 6, ("jax", "ours"): 0.2}
    records = [dict(framework=f, contender=c, seconds=s) for (f, c), s in seconds.items()]
    assert tables.fastest_cells(records) == ["optax", "6,000", "200", "30.0x"]


def test_the_hour_is_as_large_as_claimed():
    hour = shapes.long_speech(147)
    assert hour.shape.frames >= 180_000
    assert hour.shape.labels >= 54_000
    assert ctcx.feasible(*hour[1:]).all()


def test_the_streaming_model_sees_its_own_frame_and_no_later_one():
    torch = pytest.importorskip("torch")
    pytest.importorskip("sklearn")
    from sections.streaming import StreamingReader

    images = torch.rand(1, 1, 8, 60, requires_grad=True)
    StreamingReader().eval()(images)[0, 15].sum().backward()
    assert images.grad.any(dim=2).nonzero()[:, -1].max() == 2 * 15 + 1


def test_the_decoding_section_fills_its_tables_with_whatever_peers_there_are(monkeypatch, tmp_path):
    from sections import decoding

    monkeypatch.setattr(decoding, "_apart", lambda _, function, *arguments: function(*arguments))
    results = decoding.measure(SMOKE)
    ours, greedy = (
        tables.select(results["decoders"], trial="pieces", name=name)[0]["tuning"]
        for name in (decoding.OURS.name, "greedy")
    )
    assert ours < greedy  # since the smoke run's model knows the prompts' words
    assert len({record["words"] for record in results["long"]}) == 1
    publish.save(tmp_path, "decoding", "a machine", results)
    publish.write_tables(tmp_path)
    page = (tmp_path / "README.md").read_text(encoding="utf-8")
    assert all(table in page for table in decoding.tables(results).values())
