# The report opens with the question. Change these two lines when the study is yours.
question: Do two made-up nouns keep their roles, theme and goal, with other verbs and in other frames?
citation: Wilson, Petty & Frank (2023), “How abstract is linguistic generalization in large language models?”, TACL 11, 1377–1395

stimuli: stimuli.csv
credit: Model-written example stimuli.
language: en
model: google-bert/bert-base-uncased

# A pair is scored at the two nouns' own positions, each with the other masked.
score: words
other_words: masked
by: [frame]
