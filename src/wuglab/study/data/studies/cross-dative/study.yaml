# Which exposures to a verb in one dative frame carry over to the other? After Misra & Kim (2024).
credit: Model-written stimuli, not filtered by any model's answers. The design follows Misra & Kim (2024), arXiv:2408.05086.
stimuli: stimuli.csv
language: en
model: openai-community/gpt2
learners: each
context: context
per_token: true
by: [exposure_frame, frame]
