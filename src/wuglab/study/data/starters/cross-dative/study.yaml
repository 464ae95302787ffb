# The report opens with the question. Change these two lines when the study is yours.
question: Does a verb that was seen in one dative frame, double-object (DO) or prepositional (PO), carry over to the other?
citation: Misra & Kim (2024), “Generating novel experimental hypotheses from language models”, arXiv:2408.05086

stimuli: stimuli.csv
credit: Model-written example stimuli.
language: en
model: openai-community/gpt2

# Every train row is a learner of its own. The dev and test rows are shared by all.
learners: each
# This column's text stands before the row's sentence, and is not scored.
context: context
# A test row with no blank and no bad sentence gets a log-probability: here, per token.
# A dev row has either a good sentence or a bad one. Selection takes the good less the bad.
per_token: true
# Results for the exposure's frame, the test's frame, and the two crossed.
by: [exposure_frame, frame]
