question: Do known verbs and reflexives agree with a made-up singular and a made-up plural?
citation: Misra & Kim (2023), “Abstraction via exemplars?”, arXiv:2312.03708
credit: Model-written stimuli, not filtered by any model's answers.
stimuli: stimuli.csv
exemplars: exemplars.csv
language: en
model: openai-community/gpt2
