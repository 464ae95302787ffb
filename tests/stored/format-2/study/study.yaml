stimuli: stimuli.csv
exemplars: exemplars.csv
language: en
credit: Model-written stimuli.
seeds: 2
steps: 3
