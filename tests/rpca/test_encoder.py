"""The trainable encoder, its losses and alignment."""

import numpy as np
import pytest
import torch

from lrframe_rpca import Encoder, losses, shrink
from lrframe_rpca.remixing import remix


@pytest.mark.parametrize("learn_matrices", [False, True])
def test_the_untrained_encoder_is_the_plain_iteration(learn_matrices):
    torch.manual_seed(0)
    atoms, x = torch.randn(3, 20), 3 * torch.randn(7, 20)
    h = torch.linalg.solve(atoms @ atoms.T + 0.5 * torch.eye(3), atoms)
    w = atoms.T @ h
    outliers, b = torch.zeros_like(x), x - x @ w
    for _ in range(4):
        new = shrink(b, 0.3)
        b, outliers = b + (new - outliers) @ w, new
    encoder = Encoder(4, learn_matrices=learn_matrices)
    encoder.start(atoms, 0.5, 0.3, rows=50)
    torch.testing.assert_close(encoder(x), (x - outliers) @ h.T)


def test_memory_is_linear_in_the_sample():
    encoder = Encoder(3, learn_matrices=True, adapt_dictionary=True)
    encoder.start(torch.randn(2, size := 240 * 320 * 3), 1, 1, rows=10)
    losses.unsupervised(encoder, torch.randn(2, size), 10).sum().backward()
    assert sum(value.numel() for value in encoder.state_dict().values()) < 30 * size


@pytest.mark.parametrize("adapt", [False, True])
@pytest.mark.parametrize("loss", ["unsupervised", "solver", "clean", "separation"])
def test_each_loss_improves_on_the_untrained_encoder(fit, sensors, loss, adapt):
    (x, clean, _), (new, truth, _) = sensors(300), sensors(300, seed=1)
    options = {"loss": loss, "adapt_dictionary": adapt, "projection": "encoder", "layers": 2}
    known = clean if loss in ("clean", "separation") else None
    before, after = (fit(x, known, steps, **options) for steps in (0, 60))
    errors = [abs(model.predict(new)["low_rank"] - truth).mean() for model in (before, after)]
    assert errors[1] < 0.6 * errors[0]
    moved = not torch.equal(*(model.pipeline.encoder.dictionary for model in (before, after)))
    assert moved == adapt


def test_gradient_steps_add_to_the_warm_start(fit, sensors):
    x = sensors(300)[0]
    models = [fit(x, steps=steps, projection="encoder") for steps in (1, 100)] + [fit(x)]
    one, many, least = (model.measure(model.data)["objective"] for model in models)
    assert many - least < 0.5 * (one - least)


@pytest.mark.parametrize("power", [0.5, 1])
def test_remixing_keeps_the_music_in_tune_and_apart_from_the_voice(power):
    torch.manual_seed(0)
    stems = torch.zeros(200, 2, 2000)
    stems[:, 0, 300] = stems[:, 1, 1000] = 9
    x, music = remix(stems, 0.5, power)
    notes = 12 * (music.argmax(1) / 300).log2()
    assert (notes - notes.round()).abs().max() < 0.06
    assert len(notes.round().unique()) >= 7
    sung = (x - music).argmax(1) / 1000
    assert 0.66 < sung.min() < 0.7 < 1.4 < sung.max() < 1.51
    assert music.amax(1).median() == pytest.approx(9, rel=0.35)


def test_known_clean_parts_are_used_without_being_asked_for(fit, sensors):
    x, clean, _ = sensors(100)
    assert fit(x, clean, 2).facts["loss"] == "clean"


@pytest.mark.parametrize(("adapt", "patch"), [(False, 255), (True, 2000)])
def test_alignment_recovers_the_warps_of_new_images(fit, shaken, adapt, patch):
    model = fit(shaken(24)[0], steps=10, loss="alignment", adapt_dictionary=adapt)
    images, true = shaken(12, seed=1)
    images[:, 3:8, 20:26] = patch
    outputs = model.predict(images)
    corners = np.array([[x, y, 1] for x in (-16, 16) for y in (-16, 16)]).T
    # The aligned frame is free, so each image's corners need only agree with the others'.
    landed = true[:, :, :2].mT @ (outputs["warp"] @ corners - true[:, :, 2:])
    assert np.linalg.norm(landed - landed.mean(0), axis=1).max() < 0.5
    assert outputs["mask"][:, 3:9, 19:27].mean() > 0.3
