"""A small study on a random Llama of a billion parameters, in bfloat16."""

from pathlib import Path

import torch
import transformers
from measure import WUGLAB, measure, publish, scratch

import wuglab

# The shape of Llama 3.2 1B.
SHAPE = {"hidden_size": 2048, "intermediate_size": 8192, "num_hidden_layers": 16}
SHAPE |= {"num_attention_heads": 32, "num_key_value_heads": 8, "vocab_size": 128_256}


def main() -> None:
    torch.manual_seed(0)
    config = transformers.LlamaConfig(**SHAPE, tie_word_embeddings=True)
    model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    model.save_pretrained("llama")
    del model
    transformers.AutoTokenizer.from_pretrained("openai-community/gpt2").save_pretrained("llama")
    weights = sum(path.stat().st_size for path in Path("llama").glob("*.safetensors")) / 1e9
    run = ("run", wuglab.new("study"), "--model", "llama", "--dtype", "bfloat16", "--device", "cpu")
    label = "The starter study, 2 seeds and 4 steps"
    cost = measure(label, *WUGLAB, *run, "--seeds", 2, "--steps", 4)
    figures = {
        f"Peak memory, over the weights' {weights:.2f} GB": f"{cost.gigabytes / weights:.2f}"
    }
    publish("speed-large", {label: cost}, figures)


if __name__ == "__main__":
    with scratch():
        main()
