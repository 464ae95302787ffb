question: Does a gender that was learned from un or une carry over to other determiners and to adjectives?
citation: Misra & Kim (2023), “Abstraction via exemplars?”, arXiv:2312.03708
credit: Model-written stimuli, not filtered by any model's answers.
stimuli: stimuli.csv
language: fr
model: google-bert/bert-base-multilingual-cased
