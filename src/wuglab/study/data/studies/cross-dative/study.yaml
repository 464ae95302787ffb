question: Does a verb that was seen in one dative frame, double-object (DO) or prepositional (PO), carry over to the other?
citation: Misra & Kim (2024), “Generating novel experimental hypotheses from language models”, arXiv:2408.05086
credit: Model-written stimuli, not filtered by any model's answers.
stimuli: stimuli.csv
language: en
model: openai-community/gpt2
learners: each
context: context
per_token: true
by: [exposure_frame, frame]
