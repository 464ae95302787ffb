stimuli: stimuli.csv
exemplars: exemplars.csv
language: en
credit: Model-written stimuli.
seeds: 2
steps: 3
question: Is a stored folder whole?
citation: Misra & Kim (2023), “Abstraction via exemplars?”, arXiv:2312.03708
conditions:
  brief: {like: trained, steps: 1}
