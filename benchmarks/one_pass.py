"""The yardstick: load a masked model, and pass once over the sentences, sorted by length.

It stops at the states. It builds no logits and imports nothing from wuglab.
"""

import sys
from pathlib import Path

import torch
import transformers

name, listed = sys.argv[1:]
tokenizer = transformers.AutoTokenizer.from_pretrained(name)
model = transformers.AutoModelForMaskedLM.from_pretrained(name)
sentences = Path(listed).read_text("utf-8").replace("___", tokenizer.mask_token).splitlines()
rows = sorted(tokenizer(sentences).input_ids, key=len)
with torch.inference_mode():
    for start in range(0, len(rows), 64):
        batch = tokenizer.pad({"input_ids": rows[start : start + 64]}, return_tensors="pt")
        model.base_model(**batch)
