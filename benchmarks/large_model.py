"""A real model of 1.7 billion parameters learns one word.

The time includes imports and loading. Linux only.
"""

import time
from argparse import Namespace
from pathlib import Path

import flags
import numpy as np
from counted import gigabytes
from measure import in_fresh_process, publish_table, scratch

import wuglab

DEFAULTS = {"model": "HuggingFaceTB/SmolLM2-1.7B-Instruct", "seeds": 1}
EXPOSURES = [
    "She saddled the {wug} and rode it across the field.",
    "The {wug} was eating hay in its stable.",
    "A brown {wug} galloped past the fence.",
]
COMPARED = [
    "The keys to the cabinet are on the table.",
    "Nobody expected the river to rise so quickly in March.",
    "After the concert, we walked home and argued about the second violin.",
    "Why would anyone paint a bicycle twice?",
]


def stock(name: str) -> tuple[np.ndarray, np.ndarray, float]:
    """Each sentence's log-probability in float32, its tokens, and the weight files' gigabytes."""
    import torch
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    start = tokenizer.eos_token_id if tokenizer.bos_token_id is None else tokenizer.bos_token_id
    encoded, scores = tokenizer(COMPARED, add_special_tokens=False).input_ids, []
    with torch.inference_mode():
        for ids in encoded:
            logprobs = model(torch.tensor([[start, *ids]])).logits[0].log_softmax(-1)
            scores.append(logprobs[range(len(ids)), ids].sum().item())
    folder = Path(transformers.utils.cached_file(name, "config.json")).parent
    weights = sum(file.stat().st_size for file in folder.glob("*.safetensors")) / 1e9
    return np.array(scores), np.array([len(ids) for ids in encoded]), weights


def learn(name: str, seeds: int) -> tuple[float, float, np.ndarray]:
    """Seconds, peak gigabytes, and then the scores of the sentences that are compared."""
    start = time.perf_counter()
    lab = wuglab.Lab(name, device="cpu")
    lab.learn(EXPOSURES, seeds=seeds)
    seconds, peak = time.perf_counter() - start, gigabytes("/proc/self/status", "VmHWM")
    return seconds, peak, lab.score(COMPARED)["logprob"].to_numpy()


def main(given: Namespace) -> None:
    # It goes first, so that no timed process downloads the weights or is the first to read them.
    expected, tokens, weights = in_fresh_process("Stock float32", stock, given.model)
    seconds, peak, scores = in_fresh_process("wuglab", learn, given.model, given.seeds)
    error = (np.abs(scores - expected) / tokens).max()
    row = [f"{seconds:.1f}", f"{peak:.1f}", f"{peak / weights:.2f}", f"{error:.0e}"]
    header = ["Seconds", "Peak GB", f"Over the files' {weights:.2f} GB"]
    header += ["From stock float32, in nats a token"]
    publish_table("speed-large", header, [row], {}, write=given.write)


if __name__ == "__main__":
    options = flags.parse(__doc__, ["learn"], DEFAULTS)
    with scratch():
        main(options)
