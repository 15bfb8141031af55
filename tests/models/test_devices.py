import logging

import pytest
import torch

from kgstar import KgstarError
from kgstar.training.devices import find_device, within_memory
from kgstar.training.trainer import Trainer
from tests.models.planted import fit, job

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


def test_the_default_device_is_the_best_one_and_an_absent_one_is_named():
    assert find_device().type == ("cuda" if torch.cuda.is_available() else "cpu")
    with pytest.raises(KgstarError, match="no device 'cuda:99'"):
        find_device("cuda:99")


def test_batches_halve_until_they_fit_and_then_the_cause_is_named():
    def work(size):
        if size > 100:
            raise torch.OutOfMemoryError
        return size

    assert within_memory(work, 512) == 64
    with pytest.raises(KgstarError, match="--device cpu"):
        within_memory(work, 512, least=128)


@needs_gpu
def test_training_goes_on_when_a_gpu_really_runs_out_of_memory(caplog):
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + 2**30) / torch.cuda.mem_get_info()[1])
    try:
        with caplog.at_level(logging.WARNING, "kgstar"):
            embedding = fit("shrinke", device="cuda:0", batch_size=16384, negatives=16384)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert embedding.settings.batch_size < 16384
    assert "ran out of memory" in caplog.text


@needs_gpu
@pytest.mark.parametrize(("name", "recipe"), [("shrinke", "default"), ("shrinke", "paper"), ("expressive", "base")])
def test_a_step_on_a_gpu_never_waits_for_the_host(name, recipe):
    trainer = Trainer(job(name, recipe), find_device())
    chosen = next(trainer.batches())
    trainer.step(chosen)
    torch.cuda.set_sync_debug_mode("error")
    try:
        trainer.step(chosen)
    finally:
        torch.cuda.set_sync_debug_mode("default")
