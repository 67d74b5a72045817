import numpy as np
import pytest
import torch

from tagwatch.detectors import networks
from tagwatch.detectors.recurrence import Network
from tagwatch.training.fitters.autoencoder import initial_parameters
from tagwatch.training.gradients import DenseGradients
from tagwatch.training.history import History
from tagwatch.training.lstm_gradients import LstmGradients
from tagwatch.training.models import Request, train_model, train_models
from tagwatch.training.stack import _Adam
from tests import making

ACTIVATIONS = {"tanh": torch.tanh, "relu": torch.relu, "sigmoid": torch.sigmoid, "linear": lambda x: x}


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_the_written_out_gradient_is_autograds(activation):
    random = np.random.default_rng(0)
    shapes = [array.shape for array in initial_parameters([5, 4, 2, 4, 3], random)]
    parameters = [torch.tensor(random.normal(size=(3, *shape))) for shape in shapes]
    inputs, targets = torch.tensor(random.normal(size=(3, 5, 8))), torch.tensor(random.normal(size=(3, 3, 8)))
    gradients = [torch.empty_like(parameter) for parameter in parameters]
    padded = [torch.cat([torch.ones(3, 1, 8), rows], 1) for rows in (inputs, targets)]
    DenseGradients(parameters, gradients, 8, activation=activation)(padded[0][None], padded[1])

    leaves, outputs = [parameter.clone().requires_grad_() for parameter in parameters], inputs
    for matrix in leaves:
        outputs = matrix[..., 1:] @ outputs + matrix[..., :1]
        outputs = outputs if matrix is leaves[-1] else ACTIVATIONS[activation](outputs)
    expected = torch.autograd.grad(((outputs - targets) ** 2).sum() / 2, leaves)
    torch.testing.assert_close(gradients, list(expected))
    for copies in (1, 100):  # many rows take another way to tanh
        rows = np.tile(inputs[1].numpy(), copies)
        scored = networks.dense(
            networks.NUMPY.layer, [each[1].numpy() for each in parameters], rows, activation
        )
        np.testing.assert_allclose(scored[:, :8], outputs[1].detach(), atol=1e-9)


def test_the_flat_optimiser_is_adam():
    torch.manual_seed(0)
    start = torch.randn(2, 3, 4)
    ours, parameter = _Adam([start], learning_rate=0.01), start.clone().requires_grad_()
    means = squares = torch.zeros_like(start)
    for step in range(1, 6):
        gradient = torch.randn_like(start)
        ours.gradients[0].copy_(gradient)
        ours.step()
        means, squares = 0.9 * means + 0.1 * gradient, 0.999 * squares + 0.001 * gradient**2
        parameter = parameter - 0.01 * means / (1 - 0.9**step) / ((squares / (1 - 0.999**step)).sqrt() + 1e-7)
    torch.testing.assert_close(ours.parameters[0], parameter)


def test_the_lstm_and_its_gradient_agree_with_torchs_on_the_same_weights():
    torch.manual_seed(0)
    layers, last = [torch.nn.LSTM(3, 5), torch.nn.LSTM(5, 4)], torch.nn.Linear(4, 2)
    window, targets = torch.randn(6, 7, 3), torch.randn(2, 7)
    outputs, parameters, leaves = window, [], []
    for layer in layers:
        outputs, _ = layer(outputs)
        own = (layer.weight_ih_l0, layer.weight_hh_l0, layer.bias_ih_l0 + layer.bias_hh_l0)
        parameters += [array.detach().reshape(4, layer.hidden_size, -1) for array in own]
        leaves += [layer.weight_ih_l0, layer.weight_hh_l0, layer.bias_ih_l0]
    parameters += [last.weight.detach(), last.bias.detach()[:, None]]
    expected = last(outputs[-1]).T
    scored = Network(networks.NUMPY, [each.numpy() for each in parameters], 6, 7).run(window.mT.numpy())
    np.testing.assert_allclose(scored, expected.detach(), atol=1e-6)

    gradients = [torch.empty_like(each[None]) for each in parameters]
    find_gradients = LstmGradients([each[None] for each in parameters], gradients, 7, lookback=6)
    for batch in (torch.randn(6, 7, 3), window):  # nothing may be left over from the batch before
        find_gradients(batch.mT[:, None], targets[None])
    theirs = torch.autograd.grad(((expected - targets) ** 2).sum() / 2, [*leaves, last.weight, last.bias])
    torch.testing.assert_close([each.flatten() for each in gradients], [each.flatten() for each in theirs])


@pytest.mark.parametrize(
    "detector",
    [
        {"autoencoder": {"epochs": 3}},
        {"autoencoder": {"epochs": 3, "activation": "sigmoid"}},
        {"autoencoder": {"epochs": 3, "activation": "relu", "layers": [9, 4]}},
        {"lstm": {"epochs": 1, "lookback": 3, "encodingLayers": 1}},
    ],
    ids=str,
)
def test_a_network_does_not_depend_on_its_company(detector):
    frames = [
        making.frame(making.coupled(rows, tags, seed=tags)) for rows, tags in ((300, 4), (500, 7), (170, 6))
    ]
    targets = [{}, {"targetTags": ["t5", "t1"]}, {}]
    machines = [
        making.machine(rows.tags, detector=detector, **own) for rows, own in zip(frames, targets, strict=True)
    ]
    pairs = list(zip(machines, frames, strict=True))
    together = train_models([Request(History.of(*pair), "1") for pair in pairs])
    for stacked, pair in zip(together, pairs, strict=True):
        for name, alone in train_model(*pair).detector.tensors.items():
            np.testing.assert_allclose(
                stacked.detector.tensors[name], alone, rtol=1e-3, atol=1e-4, err_msg=name
            )


def test_the_autoencoder_learns_tags_at_any_level_and_scale():
    model = making.trained(making.frame(making.coupled(4000, 8)), detector={"autoencoder": {}})
    assert min(tag["folds"][-1] for tag in model.report["scores"]["r2"]["tags"].values()) > 0.95


def test_the_lstm_finds_a_fault_that_lies_only_in_the_order():
    random = np.random.default_rng(0)
    phase = 2 * np.pi * np.arange(2400) / 20
    values = np.column_stack([np.sin(phase), np.cos(phase), np.sin(2 * phase)]) + random.normal(
        0, 0.02, (2400, 3)
    )
    values[2200:] = random.permutation(values[2200:])
    rows, in_alarm = making.frame(values), {}
    for kind, settings in {"lstm": {"mode": "forecast", "lookback": 4}, "autoencoder": {}}.items():
        detector = {kind: settings | {"layers": [8], "learningRate": 0.01}}
        alarm = making.trained(rows.take(slice(2000)), detector=detector).score(rows)[0]["alarm"]
        assert alarm[2000:2200].mean() < 0.05
        in_alarm[kind] = alarm[2200:].mean()
    assert in_alarm["lstm"] > 0.9
    assert in_alarm["autoencoder"] < 0.05
