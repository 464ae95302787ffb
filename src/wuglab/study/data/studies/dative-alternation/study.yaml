# Is a verb seen only in the prepositional dative preferred in the double-object frame?
credit: Model-written stimuli, not filtered by any model's answers.
stimuli: stimuli.csv
language: en
model: openai-community/gpt2
