# Do known verbs and reflexives agree with a novel singular and a novel plural?
credit: Model-written stimuli, not filtered by any model's answers.
stimuli: stimuli.csv
exemplars: exemplars.csv
language: en
model: openai-community/gpt2
