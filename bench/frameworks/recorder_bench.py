"""What recording adds to a PyTorch training run, as a Markdown table."""

import argparse
import os
import resource
import tempfile

import torch._dynamo  # noqa: F401  The first optimizer would import it, on the clock.
from harness import print_table, run_trial
from torch_trials import OURS, run_workload

LAYERS = {
    "nothing": "",
    "flight_recorder": "flight_recorder({folder}/flight.csv)",
    "logging(stacks)": "logging({folder}/run.csv, stacks)",
}


def train(layer, scale):
    """Seconds, and the peak of resident host memory in MiB."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["MILLPOND_ADAPTORS"] = LAYERS[layer].format(folder=folder)
        seconds = run_workload("Trainer", OURS, scale).seconds
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3, help="the least is shown")
    parser.add_argument("--scale", type=float, default=1, help="of the run's length")
    options = parser.parse_args()

    rounds = [
        [run_trial(train, layer, options.scale) for layer in LAYERS]
        for _ in range(options.repeats)
    ]
    if not all(map(all, rounds)):
        raise SystemExit("A trial failed.")
    least = [min(outcomes) for outcomes in zip(*rounds, strict=True)]
    plain_seconds, plain_memory = least[0]
    print_table(
        "Recording a training run",
        ["seconds", "time added", "host MiB added"],
        [
            [
                layer,
                f"{seconds:.2f}",
                f"{seconds / plain_seconds - 1:.1%}",
                f"{memory - plain_memory:.0f}",
            ]
            for layer, (seconds, memory) in zip(LAYERS, least, strict=True)
        ],
    )


if __name__ == "__main__":
    main()
