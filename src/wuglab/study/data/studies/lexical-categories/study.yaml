question: Does one sentence teach a word's part of speech?
citation: Misra & Kim (2023), “Abstraction via exemplars?”, arXiv:2312.03708
credit: Model-written stimuli, not filtered by any model's answers.
stimuli: stimuli.csv
language: en
