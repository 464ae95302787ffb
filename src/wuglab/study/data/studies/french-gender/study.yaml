# Does a gender learned from un or une carry over to other determiners and to adjectives?
credit: Model-written stimuli, not filtered by any model's answers.
stimuli: stimuli.csv
language: fr
model: google-bert/bert-base-multilingual-cased
