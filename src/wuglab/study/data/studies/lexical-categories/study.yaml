# Nouns, verbs, adjectives and adverbs: the design of Misra & Kim (2023), on new sentences.
credit: Model-written stimuli, not filtered by any model's answers.
stimuli: stimuli.csv
language: en
