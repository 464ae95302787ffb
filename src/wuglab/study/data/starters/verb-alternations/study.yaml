# A verb is seen in one frame. In which other frames does the model then expect it?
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
