"""torch.compile, without and with CUDA graphs."""

import copy

import pytest
from torch_support import MiB, eventually, filled, holds, reserved_when_emptied, torch

import millpond


@pytest.fixture(autouse=True)
def fresh_compiler():
    # Starting the compiler's workers takes longer than these few kernels.
    with torch._inductor.config.patch(compile_threads=1):
        yield
    torch.compiler.reset()


@pytest.fixture(scope="module", autouse=True)
def compiler():
    pytest.importorskip("triton")
    pytest.importorskip("torch._inductor.cudagraph_trees")


def graph_trees():
    return torch._inductor.cudagraph_trees.get_container(0).tree_manager


class Model(torch.nn.Module):
    """It compiles to two graphs each way."""

    def __init__(self):
        super().__init__()
        self.weights = torch.nn.ParameterList(
            torch.randn(256, 256) / 16 for _ in range(2)
        )

    def forward(self, x):
        x = (x @ self.weights[0]).tanh()
        torch._dynamo.graph_break()
        return (x @ self.weights[1]).tanh()


@pytest.mark.parametrize("mode", ["default", "reduce-overhead"])
def test_a_compiled_model_trains_as_the_plain_one_does(mode):
    torch.manual_seed(0)
    plain = Model().cuda()
    compiled = torch.compile(copy.deepcopy(plain), mode=mode)
    for model in (plain, compiled):
        torch.manual_seed(1)
        for step in range(6):
            torch.compiler.cudagraph_mark_step_begin()
            loss = model(torch.randn(64, 256, device="cuda")).square().mean()
            bystander = filled(MiB, step)
            loss.backward()
            for parameter in model.parameters():
                parameter.data -= parameter.grad
            model.zero_grad()
            assert holds(bystander, step)
    torch.testing.assert_close([*compiled.parameters()], [*plain.parameters()])
    if mode == "reduce-overhead":
        assert graph_trees().new_graph_id().id >= 4


def test_a_new_branch_is_recorded_beside_the_live_outputs_of_a_replay():
    options = {"mode": "reduce-overhead", "dynamic": False}
    trunk = torch.compile(lambda x: (x + 1, x + 2), **options)
    left = torch.compile(lambda x: x * 3, **options)
    right = torch.compile(lambda x: x * 5, **options)
    before = reserved_when_emptied()

    for step, branch in enumerate([left] * 3 + [right] * 4 + [left, right]):
        torch.compiler.cudagraph_mark_step_begin()
        kept, passed = trunk(filled(32 * MiB, step))
        bystander = filled(32 * MiB, 99)
        result = branch(passed)
        assert holds(result, (step + 2) * (3 if branch is left else 5))
        assert holds(kept, step + 1)
        assert holds(bystander, 99)
        del kept, passed, result, bystander
    assert graph_trees().debug_checkpointing_counter >= 1

    torch.compiler.reset()
    del trunk, left, right, branch
    assert eventually(lambda: reserved_when_emptied() < before + 32 * MiB)


def test_recordings_for_several_shapes_share_their_inputs_and_outputs():
    double = torch.compile(lambda x: x * 2, mode="reduce-overhead", dynamic=True)
    before = reserved_when_emptied()
    for size in range(128, 64, -8):
        for value in range(3):
            torch.compiler.cudagraph_mark_step_begin()
            assert holds(double(filled(size * MiB, value)), 2 * value)
    assert graph_trees().new_graph_id().id >= 8
    assert reserved_when_emptied() - before <= 3 * 128 * MiB


def test_compiled_graphs_of_two_tags_keep_apart():
    def step(tag, compiled, value):
        with millpond.tag(tag):
            torch.compiler.cudagraph_mark_step_begin()
            assert holds(compiled(filled(MiB, value)), 2 * value + 2)

    first = torch.compile(lambda x: (x + 1) * 2, backend="cudagraphs")
    second = torch.compile(lambda x: x * 2 + 2, backend="cudagraphs")
    for value in range(3):
        step("first", first, value)
    millpond.sleep("first")
    for value in range(3):
        step("second", second, value)
    millpond.wake("first")
    step("first", first, 7)
