# The report opens with the question. Change these two lines when the study is yours.
question: Does a word get the meaning that people would give it, from two sentences?
citation: Lazaridou, Marelli & Baroni (2017), “Multimodal word meaning induction from minimal exposure to natural text”, Cognitive Science 41(S4), 677–705

# `wuglab run chimeras` has the published trials.
stimuli: stimuli.csv
credit: Model-written example stimuli. The ratings are invented, and are nobody's judgements.
language: en
model: google-bert/bert-base-uncased

# The rows of one trial are one learner's.
learners: trial
# A test row names a known word. Its outcome is that word's similarity to the learned one.
probe: probe
# Put people's ratings in this column. They are correlated with the outcome within each trial.
human: rating
