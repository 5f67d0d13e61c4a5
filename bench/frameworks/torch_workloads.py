"""PyTorch programs to run under each allocator. Each returns its results.

The model is transformers' Llama, with 1.1 billion random weights.
"""

import random
import tempfile
from collections import deque
from concurrent.futures import ThreadPoolExecutor

import torch
from peft import LoraConfig, get_peft_model
from torch import distributed
from torch.distributed.fsdp import fully_shard
from torch.testing._internal.distributed.fake_pg import FakeStore
from transformers import (
    AutoModelForCausalLM,
    LlamaConfig,
    LlamaForCausalLM,  # noqa: F401 (or the first model would import it, on the clock)
    PrinterCallback,
    Trainer,
    TrainingArguments,
)

DEVICE = "cuda"
VOCABULARY = 32_000
WIDTH = 2048
DEPTH = 16
LONGEST = 1024


def llama():
    shape = LlamaConfig(
        hidden_size=WIDTH,
        intermediate_size=4 * WIDTH,
        num_hidden_layers=DEPTH,
        num_attention_heads=WIDTH // 64,
        num_key_value_heads=WIDTH // 256,
        vocab_size=VOCABULARY,
        pad_token_id=0,
    )
    with torch.device(DEVICE):
        return AutoModelForCausalLM.from_config(shape, dtype=torch.bfloat16)


def batches(count, rows, seed):
    """Of tokens, on the host, each batch of another length."""
    lengths, tokens = random.Random(seed), torch.Generator().manual_seed(seed)
    shapes = [(rows, lengths.randint(LONGEST // 4, LONGEST)) for _ in range(count)]
    return [torch.randint(3, VOCABULARY, shape, generator=tokens) for shape in shapes]


def train(model, steps, **options):
    with tempfile.TemporaryDirectory() as folder:
        settings = TrainingArguments(
            folder,
            max_steps=steps,
            per_device_train_batch_size=1,
            save_strategy="no",
            report_to=[],
            disable_tqdm=True,
            remove_unused_columns=False,
            **options,
        )
        trainer = Trainer(
            model,
            settings,
            train_dataset=batches(steps, rows=8, seed=1),
            data_collator=lambda one: {"input_ids": one[0], "labels": one[0]},
        )
        trainer.remove_callback(PrinterCallback)
        return [torch.tensor(trainer.train().training_loss)]


def trainer(scale):
    return train(llama(), round(24 * scale))


def lora(scale):
    model = get_peft_model(llama(), LoraConfig(r=16, task_type="CAUSAL_LM"))
    model.enable_input_require_grads()
    return train(model, round(20 * scale), gradient_checkpointing=True)


def generate(scale):
    """Greedily and with beams, in turn."""
    model = llama().eval()
    return [
        model.generate(
            prompts.to(DEVICE),
            min_new_tokens=24,
            max_new_tokens=24,
            do_sample=False,
            num_beams=1 + number % 2 * 3,
        )
        for number, prompts in enumerate(batches(round(6 * scale), rows=32, seed=2))
    ]


def fsdp2(scale):
    """One rank of four. Its collectives are stubs, but its streams and buffers are real."""
    distributed.init_process_group("fake", store=FakeStore(), rank=0, world_size=4)
    model = llama()
    for part in (*model.model.layers, model):
        fully_shard(part)
    optimizer = torch.optim.AdamW(model.parameters())
    for tokens in [each.to(DEVICE) for each in batches(round(20 * scale), 8, seed=3)]:
        model(input_ids=tokens, labels=tokens, use_cache=False).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    return []


def four_threads(scale):
    """Each scores batches on a stream of its own."""
    model = llama().eval()
    torch.accelerator.synchronize()

    @torch.inference_mode()
    def serve(seed):
        with torch.Stream(DEVICE):
            return torch.stack(
                [
                    model(each.to(DEVICE), use_cache=False).logits[0, -1].cpu()
                    for each in batches(round(16 * scale), rows=12, seed=seed)
                ]
            )

    with ThreadPoolExecutor(4) as threads:
        return list(threads.map(serve, range(4)))


def several_streams(scale):
    """Sort-and-sum queries of many sizes, dealt to 8 streams with 2 in flight."""
    sizes = random.Random(3)
    streams = [torch.cuda.Stream() for _ in range(8)]
    in_flight = deque()
    results = []

    def query(rows):
        keys = torch.randint(1 << 20, (rows,), device=DEVICE)
        amounts = torch.randint(1000, (rows,), device=DEVICE)
        keys, order = keys.sort(stable=True)
        return (amounts[order].cumsum(0) ^ keys).sum()

    for turn in range(round(160 * scale)):
        if len(in_flight) == 2:
            in_flight.popleft().synchronize()
        with torch.cuda.stream(streams[turn % len(streams)]):
            results.append(query(sizes.randint(8_000_000, 64_000_000)))
            in_flight.append(torch.cuda.current_stream().record_event())
    torch.cuda.synchronize()
    return [torch.stack(results)]


WORKLOADS = {
    "Trainer": trainer,
    "LoRA": lora,
    "generate": generate,
    "FSDP2": fsdp2,
    "four threads": four_threads,
    "several streams": several_streams,
}
