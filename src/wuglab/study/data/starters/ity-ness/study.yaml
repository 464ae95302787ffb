# The report opens with the question. Change these two lines when the study is yours.
question: Does a made-up adjective take -ity or -ness?
citation: Hofmann, Weissweiler, Mortensen, Schütze & Pierrehumbert (2025), “Derivational morphology reveals analogical generalization in large language models”, arXiv:2411.07990

# There are no train rows and no braces: the model reads each word's letters, as ordinary text.
# `wuglab run ity-ness` has the published items.
stimuli: stimuli.csv
credit: Model-written example stimuli. The shares are invented, and are nobody's judgements.
language: en
model: openai-community/gpt2

context: context
# Neither half of a pair is wrong, so the results say which form is preferred.
preference: true
# Put the share of people who chose the form in `sentence` in this column.
human: share_ity
by: [suffix]
