# Do two novel nouns keep their roles, theme and goal, in frames that they were never seen in?
stimuli: stimuli.csv
credit: Model-written example stimuli.
language: en
model: google-bert/bert-base-uncased

# A pair is scored at the two nouns' own positions, each with the other masked.
score: words
other_words: masked
by: [frame]
