# The report opens with the question. Change these two lines when the study is yours.
question: After a verb is seen in one frame, in which others does the model expect it?
citation: Thrush, Wilcox & Levy (2020), “Investigating novel verb learning in BERT”, BlackboxNLP, 265–275

stimuli: stimuli.csv
credit: Model-written example stimuli.
language: en
model: google-bert/bert-base-uncased

# {_} is a mask that is never scored or trained, so a frame needs no real nouns.
# Each train row teaches a verb of its own, and every verb is tested in every frame.
learners: each
# The outcome is the verb's own log-probability.
score: words
by: [exposure_frame, frame]
# The frames hold no known word to draw an analogy from.
analogy: false
